# The charter of Ledgerline, a made-up company that sells invoicing software. Its people are made up too.
# Copy it to fleet.yaml and describe your own. docs/charter.md lists every key.
company: Ledgerline
timezone: Europe/Warsaw

people:
  marta: {name: Marta, admin: true}
  sam: {name: Sam}
  peter: {name: Peter}
  ines: {name: Ines}
  olga: {name: Olga}
  noor: {name: Noor}

departments:
  support:
    owns:
      - replying to customers' questions and complaints
      - explaining how to use a feature of the product
      - a customer who forgot their password or is locked out of their account
      - refunds under 100 EUR
    does_not_own:
      - bugs in the product
      - contracts and pricing
    escalates_to: tech
    initial_status: ready
    members: [sam]
    sla: 4h

  tech:
    owns:
      - bugs, crashes and error messages in the product
      - outages, slow pages and servers that are down
      - broken exports, imports and API integrations
      - security vulnerabilities
      - deployments and database changes
    does_not_own:
      - talking to customers
    escalates_to: projects
    intake:
      - Say which customer is affected, and how to reproduce the fault.
      - Find the cause before you change anything in production.
    members: [peter]
    sla: 1d
    # notification_webhook_env: TECH_WEBHOOK   # a Slack or Rocket.Chat incoming webhook, named in .env

  sales:
    owns:
      - price quotes, discounts and plan upgrades
      - product demos and trials for new leads
      - contract renewals and negotiations
    does_not_own:
      - collecting unpaid invoices
    escalates_to: finance
    members: [ines]

  finance:
    owns:
      - paying suppliers and chasing overdue payments
      - reimbursing employees' travel expenses and receipts
      - payroll, VAT and tax filings
      - refunds of 100 EUR or more
    intake: Give the amount and the invoice number.
    handoff: delegate
    members: [olga]
    sla: 2d

  office:
    owns:
      - holidays, sick leave and time off
      - hiring, interviews and onboarding new colleagues
      - laptops, desks and office supplies such as coffee
    handoff: delegate
    members: [marta]

  projects:
    owns:
      - the status and deadlines of projects
      - the roadmap, feature requests and priorities between teams
      - planning sprints and release dates
    members: [noor]

# A department is staffed by its members until its profile has a model. To give it an agent, uncomment the
# `model:` line and put ANTHROPIC_API_KEY in a .env beside this file. docs/agents.md lists other providers.
# Each agent's character and skills are in profiles/NAME/.
profiles:
  support:
    name: Harbor
    emoji: 🛟
    color: "#0e7c86"
    # model: anthropic:claude-sonnet-5-5

  tech:
    name: Wrench
    emoji: 🔧
    color: "#2f6fde"
    # model: anthropic:claude-sonnet-5-5

  sales:
    name: Pitch
    emoji: 🤝
    color: "#c2570c"
    # model: anthropic:claude-sonnet-5-5

  finance:
    name: Abacus
    emoji: 🧮
    color: "#2e7d32"
    # model: anthropic:claude-sonnet-5-5

  office:
    name: Fern
    emoji: 🌿
    color: "#b8387a"
    # model: anthropic:claude-sonnet-5-5

  projects:
    name: Compass
    emoji: 🧭
    color: "#7a4fd0"
    tools: [cron]
    # model: anthropic:claude-sonnet-5-5
