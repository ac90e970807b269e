// Ties the views to the keys, and follows the audit and the edits file.

import { Decisions } from "./decisions.js";
import { EpisodeView } from "./episode.js";
import { EpisodeList } from "./list.js";
import { badge, byId, element, request, toast } from "./page.js";
import { compare, suggestedGroups } from "./sessions.js";

const POLL_MILLISECONDS = 700;

const dataset = await request("list");
const decisions = new Decisions(dataset.edits, showDecisions);
const list = new EpisodeList(dataset, decisions, (episode) => inTurn(() => open(episode)));
const view = new EpisodeView(dataset, list, decisions);
let untouched = true;
// What is typed between R and the opening of its dialog, which may have to wait its turn.
let typedAhead = null;

// Keys may come faster than the server answers. Each must act on the episode that the one before it left open.
let queue = Promise.resolve();
function inTurn(action) {
  queue = queue.then(action).catch((error) => toast(error.message));
}

async function open(episode) {
  if (episode == null) return toast("That is the end of the list.");
  showView("episode");
  await view.open(episode);
  list.choose(episode);
  history.replaceState(null, "", `#${episode}`);
  view.prefetch(list.neighbour(1));
}

async function judge(verdict) {
  await decisions.set([view.number], "verdict", () => verdict);
  // The audit may have put episodes above this one that were never shown.
  await open(list.neighbour(1) ?? list.episodes().find((episode) => !decisions.of(episode).verdict));
}

function trim(change) {
  view.pause();
  const kept = decisions.of(view.number).trim ?? [0, view.length];
  return decisions.set([view.number], "trim", () => change(kept));
}

async function undo() {
  const episode = await decisions.undo();
  if (episode == null) toast("Nothing is left to undo.");
  else if (episode !== view.number) await open(episode);
}

function reword() {
  const begun = typedAhead;
  typedAhead = null;
  const dialog = byId("reword");
  const form = dialog.querySelector("form");
  const text = list.taskOf(view.number);
  const scopes = { one: [view.number], alike: dataset.episode.filter((own) => list.taskOf(own) === text), listed: list.episodes() };
  byId("alike").textContent = `All ${scopes.alike.length} with this text`;
  byId("listed").textContent = `All ${scopes.listed.length} in the list`;
  form.reset();
  form.elements.text.value = begun || text;
  dialog.returnValue = "";
  dialog.onclose = () => {
    const typed = form.elements.text.value.trim();
    const textFor = (episode) => (typed === list.recordedTask(episode) ? null : typed);
    if (dialog.returnValue) inTurn(() => decisions.set(scopes[form.elements.scope.value], "task", textFor));
  };
  dialog.showModal();
  form.elements.text.setSelectionRange(begun?.length ?? 0, form.elements.text.value.length);
}

const step = (event) => (event.shiftKey ? Math.round(dataset.fps) : 1);
const keys = {
  j: () => open(list.neighbour(1)),
  k: () => open(list.neighbour(-1)),
  g: () => judge("keep"),
  x: () => judge("exclude"),
  i: () => trim(([, stop]) => [view.frame, stop]),
  o: () => trim(([start]) => [start, view.frame + 1]),
  a: () => (view.data.proposed ? trim(() => view.data.proposed) : toast("No trim is proposed here.")),
  c: () => trim(() => null),
  r: reword,
  u: undo,
  " ": () => view.toggle(),
  arrowleft: (event) => view.seek(view.frame - step(event)),
  arrowright: (event) => view.seek(view.frame + step(event)),
  "/": () => byId("search").focus(),
  "?": () => byId("keys").showModal(),
};
Object.assign(keys, { arrowdown: keys.j, arrowup: keys.k });

function showView(name) {
  for (const button of document.querySelectorAll("[data-view]")) {
    button.ariaPressed = button.dataset.view === name;
    byId(button.dataset.view).hidden = button.dataset.view !== name;
  }
  if (name !== "episode") view.pause();
}

function showGroups(groups) {
  showView("sessions");
  return compare(dataset, groups, (episode) => inTurn(() => open(episode)));
}

function showDecisions() {
  const counts = {
    kept: decisions.count((own) => own.verdict === "keep"),
    excluded: decisions.count((own) => own.verdict === "exclude"),
    trimmed: decisions.count((own) => own.trim),
    reworded: decisions.count((own) => own.task),
  };
  const decided = Object.values(counts).some(Boolean);
  const line = ([label, command]) => element("div", {}, `${label}: `, element("code", {}, command));
  byId("tally").textContent = Object.entries(counts).map(([name, count]) => `${count} ${name}`).join(" · ");
  byId("commands").replaceChildren(...(decided ? dataset.commands.map(line) : [`Each change is saved at once to ${dataset.file}`]));
  byId("undo").disabled = !decisions.canUndo;
  list.draw();
  view.showDecision();
}

function showFindings(findings) {
  const article = ({ severity, title, evidence, remedy, groups }) =>
    element(
      "article",
      {},
      element("h3", {}, badge(severity, severity), title),
      element("p", {}, evidence),
      element("p", { className: "soft" }, remedy),
      groups?.length > 0 && element("button", { onclick: () => inTurn(() => showGroups(groups)) }, "Compare the groups"),
    );
  byId("findings").replaceChildren(...(findings.length ? findings.map(article) : ["The audit found nothing."]));
}

async function takeAudit() {
  list.audit = await request("audit");
  showFindings(list.audit.findings);
  list.arrange();
  const [first] = list.episodes();
  if (untouched && first != null && first !== view.number) return open(first);
  list.choose(view.number);
  return view.refresh();
}

let audited = false;
async function poll() {
  try {
    const known = decisions.version;
    const { audit, edits } = await request(`status?known=${known}`);
    if (decisions.version === known) decisions.take(edits); // or else this answer is older than a change
    const failure = audit.failure && `The audit failed: ${audit.failure}`;
    byId("progress").textContent = failure || (audit.finished ? "" : `Auditing, ${Math.round(100 * audit.done)}%`);
    if (audit.finished && !audited) inTurn(takeAudit);
    audited ||= audit.finished;
  } catch (error) {
    byId("progress").textContent = error.message;
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

addEventListener("keydown", (event) => {
  untouched = false;
  if (typedAhead != null) {
    if (event.key.length === 1) typedAhead += event.key;
    return event.preventDefault();
  }
  const typing = event.target.matches("input:is([type=search], :not([type])), dialog *");
  if (typing && event.target.id === "search" && ["Enter", "Escape"].includes(event.key)) {
    event.preventDefault();
    event.target.blur();
    if (event.key === "Enter") inTurn(() => open(list.episodes()[0]));
  }
  const action = keys[event.key.toLowerCase()];
  // A held key must not judge episodes unseen.
  const held = event.repeat && "gxu".includes(event.key.toLowerCase());
  if (!action || typing || held || event.ctrlKey || event.metaKey || event.altKey || (byId("episode").hidden && event.key !== "?")) return;
  event.preventDefault();
  if (action === reword) typedAhead = "";
  inTurn(() => action(event));
});
addEventListener("click", (event) => {
  untouched = false;
  const { key, view: name } = event.target.closest("button")?.dataset ?? {};
  if (key) inTurn(() => keys[key](event));
  else if (name === "sessions") inTurn(() => showGroups(suggestedGroups(dataset, list.audit.findings ?? [])));
  else if (name) showView(name);
});
byId("groups").addEventListener("submit", (event) => {
  event.preventDefault();
  inTurn(() => showGroups([event.target.elements.a.value, event.target.elements.b.value]));
});

document.title = `${dataset.name} · demosmith review`;
byId("name").textContent = dataset.name;
byId("findings").textContent = "The audit is still running.";
list.arrange();
showDecisions();
const asked = Number(location.hash.slice(1) || NaN);
untouched = !list.rowOf.has(asked);
inTurn(() => open(untouched ? dataset.episode[0] : asked));
inTurn(() => void poll());
