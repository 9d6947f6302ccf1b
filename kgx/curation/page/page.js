// The queue of findings, and the keys that decide on them.

const KINDS = {
  missing: { action: "add", question: "Add this triple?", accept: "Add it", reject: "Reject" },
  class: { action: "add", question: "Add this class?", accept: "Add it", reject: "Reject" },
  suspect: { action: "remove", question: "Remove this triple?", accept: "Remove it", reject: "Keep it" },
  duplicate: { action: "link", question: "Are these one entity?", accept: "Link them", reject: "Reject" },
};

const token = new URLSearchParams(location.search).get("token");
const part = (id) => document.getElementById(id);
const filters = part("filters");

let findings = [];
let total = 0;
let place = 0;
// What was decided on this page, for undo.
let decided = [];

async function ask(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { ...options, headers: { "X-Token": token } }).catch(() => {
    throw new Error("kgx curate serve has stopped. Start it again, and open its new link.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function say(text, failed = false) {
  Object.assign(part("message"), { textContent: text, className: failed ? "failed" : "" });
}

// Actions run one after another, so a quick second key acts on the finding that the first one leads to.
let pending = Promise.resolve();
function act(action) {
  pending = pending.then(action).catch((error) => say(error.message, true)).then(show);
}

async function load() {
  const wanted = [...new FormData(filters)].filter(([, value]) => value);
  const answer = await ask(`/findings?${new URLSearchParams(wanted)}`);
  ({ findings, total } = answer);
  place = 0;
  const menu = filters.elements.relations;
  const listed = new Set([...menu.options].map((option) => option.value));
  menu.append(...answer.relations.filter((name) => !listed.has(name)).map((name) => new Option(name, name)));
}

const inWords = (finding) => [finding.head_name, " ", element("i", "", finding.relation), " ", finding.tail_name];
const percent = (finding) => `${Math.min(99, Math.round(100 * finding.score))}%`;

function showQueue() {
  const open = findings.filter((each) => each.status === "open").length;
  const cut = total > findings.length ? `The best ${findings.length} of ` : "";
  part("count").textContent = `${cut}${total.toLocaleString("en")} findings · ${open} open here`;
  const rows = findings.map((finding, at) => {
    const { action } = KINDS[finding.kind];
    const state = element("b", "", finding.status === "open" ? action : finding.status);
    const row = element("button", `${action} ${finding.status}`, state, element("span", "", ...inWords(finding)));
    row.append(element("i", "", percent(finding)));
    row.ariaCurrent = at === place;
    row.onclick = () => act(() => ((place = at), scrollTo(0, 0)));
    return element("li", "", row);
  });
  part("queue").replaceChildren(...rows);
  // On a phone the queue lies below the finding, which must stay in view.
  if (matchMedia("(width > 800px)").matches) rows[place]?.scrollIntoView({ block: "nearest" });
}

function show() {
  showQueue();
  const finding = findings[place];
  part("empty").hidden = Boolean(finding);
  part("finding").hidden = part("skip").disabled = !finding;
  part("accept").disabled = part("reject").disabled = finding?.status !== "open";
  part("undo").disabled = !toUndo();
  if (!finding) return;
  const kind = KINDS[finding.kind];
  document.querySelector("main").className = kind.action;
  part("question").textContent = kind.question;
  part("triple").replaceChildren(...inWords(finding));
  const who = finding.decided_by ? ` by ${finding.decided_by}` : "";
  const state = finding.status === "open" ? "" : ` · ${finding.status}${who}`;
  part("about").textContent = `Score ${percent(finding)} · ${finding.model} · ${finding.id}${state}`;
  part("problem").textContent = finding.problem ? `Refused before: ${finding.problem}.` : "";
  part("reasons").replaceChildren(...finding.reasons.map((reason) => element("li", "", reason)));
  part("note").textContent = finding.note;
  part("keys").textContent = `${finding.head}\n${finding.tail}`;
  for (const name of ["accept", "reject"]) part(name).lastChild.textContent = kind[name];
  draw(part("drawing"), part("legend"), finding);
}

async function setStatus(finding, status) {
  await ask("/decisions", { id: finding.id, status });
  for (const each of [finding, ...findings.filter(({ id }) => id === finding.id)]) {
    Object.assign(each, { status, problem: null, decided_by: null });
  }
  const word = { accepted: "Accepted", rejected: "Rejected", open: "Undone" }[status];
  say(`${word}: ${KINDS[finding.kind].action} ${finding.head_name} ${finding.relation} ${finding.tail_name}`);
}

async function decide(status) {
  const finding = findings[place];
  if (finding?.status !== "open") return;
  await setStatus(finding, status);
  decided.push(finding);
  const next = findings.findIndex((each, at) => at > place && each.status === "open");
  if (next >= 0) place = next;
  else if (total > findings.length) await load();
}

// The decided finding in view, else the last one decided here.
function toUndo() {
  const shown = findings[place];
  return shown && shown.status !== "open" ? shown : decided.at(-1);
}

async function undo() {
  const finding = toUndo();
  if (!finding) return;
  await setStatus(finding, "open");
  decided = decided.filter(({ id }) => id !== finding.id);
  place = findings.findIndex(({ id }) => id === finding.id);
  if (place < 0) [findings, place] = [[finding, ...findings], 0];
}

function move(by) {
  place = Math.max(0, Math.min(findings.length - 1, place + by));
  say("");
}

const ACTIONS = { accept: () => decide("accepted"), reject: () => decide("rejected"), skip: () => move(1), undo };
const back = () => move(-1);
const KEYS = { a: ACTIONS.accept, r: ACTIONS.reject, u: undo };
const MOVES = { s: ACTIONS.skip, j: ACTIONS.skip, arrowdown: ACTIONS.skip, k: back, arrowup: back };

for (const [name, action] of Object.entries(ACTIONS)) part(name).onclick = () => act(action);

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (filters.contains(event.target)) {
    if (key === "escape" || (key === "enter" && event.target.name === "about")) event.target.blur();
    return;
  }
  // A key that is held down may move through the queue, but never decide.
  const action = MOVES[key] ?? (event.repeat ? undefined : KEYS[key]);
  if (action) act(action);
  else if (key === "/") filters.elements.about.focus();
  else return;
  event.preventDefault();
});

// Of the loads that typing asks for, only the last one that waits is made.
let edits = 0;
filters.oninput = () => {
  const edit = ++edits;
  act(() => edit === edits && load());
};
filters.onsubmit = (event) => event.preventDefault();
// After a choice by mouse the keys review again. Letters typed to choose from a menu must not decide.
let byPointer = false;
filters.addEventListener("pointerdown", () => (byPointer = true));
filters.addEventListener("keydown", () => (byPointer = false));
filters.onchange = (event) => byPointer && event.target.blur();
addEventListener("resize", () => act(() => {}));
act(load);
