// What every page does: its forms post to the API, and its `data-live` parts follow the log.
// Other scripts hear of this through the document's `update` and `refreshed` events.

// A page refreshes at once, until it has done so this often in five seconds. Then it does so each second.
const BURST = 6;
const main = document.querySelector("main");
const csrf = document.querySelector("meta[name=csrf-token]")?.content ?? "";
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

let toastTimer;
function toast(text, isBad) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.className = isBad ? "bad" : "";
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), isBad ? 9000 : 4000);
}

// A request that got no answer may have been stored, so it keeps its id until it gets one.
const unanswered = new Map();
async function post(path, fields) {
  const request = JSON.stringify([path, fields]);
  const id = unanswered.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.set(request, id);
  const body = JSON.stringify(/^\/api\/(messages|handoffs|jobs)/.test(path) ? { ...fields, id } : fields);
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrf };
  const reply = await fetch(path, { method: "POST", headers, body }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (!answer) throw new Error("The fleet cannot be reached. Try again.");
  if (reply.status < 500) unanswered.delete(request);
  if (answer.error) throw new Error(answer.error);
  return answer;
}

function refuse(form, sentence) {
  if (!form.popover) return toast(sentence, true);
  const line = form.querySelector("[role=alert]") ?? form.appendChild(document.createElement("p"));
  Object.assign(line, { role: "alert", className: "callout bad", textContent: sentence });
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    const path = button?.getAttribute("formaction") ?? form.getAttribute("action");
    const answer = await post(path, Object.fromEntries(new FormData(form)));
    if (form.dataset.then) return location.replace(form.dataset.then);
    // A refresh may have replaced the form meanwhile, and carried its text over.
    (document.getElementById(form.getAttribute("id")) ?? form).reset();
    form.querySelector("[role=alert]")?.remove();
    if (form.popover) form.hidePopover();
    if (!("quiet" in form.dataset)) toast(answer.message ?? (answer.status ? `${answer.id} is now ${answer.status}.` : "Done."));
    refresh();
  } catch (error) {
    refuse(form, error.message);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters :is(select, [type=checkbox])")) target.form.requestSubmit();
});

// What a person has typed, and where their cursor is, outlast a refresh.
const shown = new Map();
function replace(part, fresh) {
  if (!fresh || shown.get(part.id) === fresh.innerHTML) return;
  shown.set(part.id, fresh.innerHTML);
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const typed = [...part.querySelectorAll(":is(textarea, select)[id]")];
  const link = focused?.getAttribute("href");
  part.replaceChildren(...fresh.childNodes);
  for (const { id, value } of typed) Object.assign(document.getElementById(id) ?? {}, { value });
  const twin = focused && (document.getElementById(focused.id) ?? part.querySelector(`[href="${CSS.escape(link)}"]`));
  twin?.focus({ preventScroll: true });
  twin?.setSelectionRange?.(focused.selectionStart, focused.selectionEnd);
}

// Nothing moves under a pointer that is pressed, or under an open list of choices.
let isPressed = false;
document.addEventListener("pointerdown", ({ target }) => (isPressed = !target.closest("select")));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) document.addEventListener(name, () => (isPressed = false));
const isHeld = () => isPressed || (CSS.supports("selector(:open)") && main.querySelector("[data-live] select:open"));

let recent = 0;
let isRefreshing = false;
let isStale = false;
async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    if (++recent >= BURST) await pause(1000);
    setTimeout(() => recent--, 5000);
    isStale = false;
    const reply = await fetch(location.href).catch(() => null);
    if ([401, 403, 404].includes(reply?.status)) return location.reload();
    const html = reply?.ok && (await reply.text().catch(() => null));
    while (isHeld()) await pause(50);
    if (html) {
      const fresh = new DOMParser().parseFromString(html, "text/html");
      for (const part of document.querySelectorAll("[data-live]")) replace(part, fresh.getElementById(part.id));
      document.dispatchEvent(new Event("refreshed"));
    }
  }
  isRefreshing = false;
}

// A browser allows few connections to one server, so a hidden tab gives up its stream.
let stream;
function follow() {
  stream?.close();
  if (document.hidden) return;
  const address = new URL(main.dataset.stream, location.href);
  address.searchParams.set("after", main.dataset.after);
  const offline = document.getElementById("offline");
  let offlineTimer;
  stream = new EventSource(address);
  stream.onopen = () => {
    offlineTimer = clearTimeout(offlineTimer);
    offline.hidden = true;
    main.dataset.connected = "";
  };
  stream.onerror = () => (offlineTimer ??= setTimeout(() => (offline.hidden = stream.readyState === EventSource.OPEN), 2000));
  stream.onmessage = ({ data }) => {
    const update = JSON.parse(data);
    main.dataset.after = update.id ?? main.dataset.after;
    document.dispatchEvent(new CustomEvent("update", { detail: update }));
    if ([undefined, "message", "approval"].includes(update.kind)) refresh();
  };
}

if (main.dataset.stream) {
  follow();
  document.addEventListener("visibilitychange", follow);
  // Workers come and go, and times age, with no event.
  setInterval(() => {
    if (document.hidden) return;
    if (stream.readyState === EventSource.CLOSED) follow();
    refresh();
  }, main.dataset.every * 1000);
}

function offerSignIn() {
  const form = document.getElementById("enter");
  if (!form || !location.hash) return;
  form.elements.secret.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  [form.hidden, document.getElementById("how").hidden] = [false, true];
  form.querySelector("button").focus();
}
offerSignIn();
addEventListener("hashchange", offerSignIn);

// On a phone the list of pages scrolls sideways.
document.querySelector("[aria-current=page]")?.scrollIntoView({ inline: "center", block: "nearest" });
