// Shows a reply as it is written. The finished one comes from the server, with the page's other parts.

const [scroll, draft, form, stop] = ["scroll", "draft", "compose", "stop"].map((id) => document.getElementById(id));
const [activity, words] = [draft.querySelector("small"), draft.querySelector("p")];
const { text, conversation } = form.elements;

// A refresh must find this conversation, and not start another.
const address = new URL(location.href);
address.searchParams.set("c", conversation.value);
history.replaceState(null, "", address);

let isAtEnd = true;
const keepAtEnd = () => isAtEnd && (scroll.scrollTop = scroll.scrollHeight);
scroll.addEventListener("scroll", () => (isAtEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 60));
keepAtEnd();

let isWorking = false;
let isAnswered = false;
let written = [];

document.addEventListener("update", ({ detail: update }) => {
  if (update.kind === "draft") {
    // The server counts characters, where a string here counts halves of some.
    written = [...written.slice(0, update.at), ...update.text];
    words.textContent = written.join("");
    [isAnswered, activity.textContent] = [false, "Writing…"];
  } else if (update.kind === "turn") {
    isWorking = update.state !== "ended";
    activity.textContent = isWorking ? "Thinking…" : "";
  } else if (update.kind === "tool") {
    activity.textContent = update.state === "started" ? `Using ${update.tool}…` : "Thinking…";
  } else if (update.kind === "message" && update.role !== "person") {
    isAnswered = true;
    if (update.approval) activity.textContent = "Waiting for approval…";
  }
  stop.hidden = !isWorking;
  draft.hidden = !isWorking && !words.textContent;
  keepAtEnd();
});

document.addEventListener("refreshed", () => {
  if (isAnswered || !isWorking) [written, words.textContent] = [[], ""];
  draft.hidden = !isWorking;
  keepAtEnd();
});

text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.say) return;
  const typed = text.value;
  text.value = target.dataset.say;
  form.requestSubmit();
  text.value = typed;
  form.addEventListener("reset", () => setTimeout(() => (text.value ||= typed)), { once: true });
});
