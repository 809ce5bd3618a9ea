
// Marking replies and sentences, by mouse and by keyboard.
const views = new WeakMap();
let hasNewMarks = false;

const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);

function addControls(card, row, entry) {
  card.ariaLabel = card.querySelector("h3").textContent;
  if (!row.key) {
    if (row.standing !== "error") card.append(element("div", "Not in the random sample, so it cannot be labelled.", "marks quiet"));
    return;
  }
  const parts = [];
  for (const [at, node] of card.querySelectorAll(".claims > .claim:not(.argument)").entries()) {
    const name = entry.parts[at];
    if (!name) continue;
    const title = name.startsWith("call") ? `Call ${Number(name.slice(5)) + 1}` : `Sentence ${parts.length + 1}`;
    parts.push({ name, node, title, isNeeded: !node.matches(".no_claims") });
    node.tabIndex = -1;
    node.append(Object.assign(copyOf("part-marks"), { ariaLabel: title }));
  }
  card.classList.add("markable");
  card.querySelector(".claims").after(copyOf("reply-marks"));
  const input = card.querySelector(".input");
  input.addEventListener("toggle", async () => input.append(await wholeInput(entry)), { once: true });
  views.set(card, { row, parts });
  showMarks(card);
}

function stateOf(mark) {
  if (!mark) return "The whole reply is";
  if (mark.label === null) return "Partly marked, so not labelled yet";
  if (mark.label === RIGHT) return "Labelled right";
  const wrong = Object.values(mark.parts).filter((one) => one === WRONG).length;
  return wrong ? `Labelled wrong, in ${wrong} ${wrong === 1 ? "place" : "places"}` : "Labelled wrong";
}

function showMarks(card) {
  if (!views.has(card)) return;
  const { row, parts } = views.get(card);
  const mark = marks.get(row.key);
  const press = (holder, value) => {
    for (const button of holder.querySelectorAll(".choice button")) button.ariaPressed = Number(button.value) === value;
  };
  for (const { name, node } of parts) press(node, mark?.parts[name]);
  press(card.querySelector(".decision"), mark?.label);
  card.querySelector(".state").textContent = stateOf(mark);
}

function showAllMarks() {
  for (const card of cards.children) showMarks(card);
  showProgress();
}

// The card that holds a node, and the sentence or call if one does.
function placeOf(node) {
  const card = node.closest("#cards > article");
  const view = views.get(card);
  return { card, view, part: view?.parts.find((part) => part.node.contains(node)) };
}

function markAt({ card, view, part }, value) {
  const mark = withMark(marks.get(view.row.key), view.parts, part?.name, value);
  setMark(view.row.key, mark);
  hasNewMarks = true;
  const top = card.getBoundingClientRect().top;
  showMarks(card);
  showProgress();
  // A notice above may have come or gone, and the card should stay under the pointer.
  scrollBy(0, card.getBoundingClientRect().top - top);
  const said = `${part?.title ?? "Reply"} ${["right", "wrong"][value] ?? "unmarked"}.`;
  byId("announcement").textContent = `${card.ariaLabel}: ${said}${part && mark ? ` ${stateOf(mark)}.` : ""}`;
}

function goTo(node) {
  node?.focus({ preventScroll: true });
  const isTall = node?.offsetHeight > innerHeight - 160;
  node?.scrollIntoView({ block: isTall ? "start" : "nearest" });
}

async function goToCard(card, step) {
  if (!card) return goTo(cards.firstElementChild);
  const neighbour = step > 0 ? card.nextElementSibling : card.previousElementSibling;
  if (neighbour) return goTo(neighbour);
  // Under a filter such as "Not marked", the replies of this page may have left the list since.
  const onPage = new Set([...cards.children].map((one) => views.get(one)?.row));
  const matches = await matching();
  const gone = [...onPage].filter((row) => row && !matches.includes(row)).length;
  const first = (current - 1) * PAGE_SIZE;
  const wanted = step > 0 ? first + cards.children.length - gone : first - 1;
  if (!matches[wanted]) return;
  await show(Math.floor(wanted / PAGE_SIZE) + 1);
  goTo(cards.children[wanted % PAGE_SIZE]);
}

function goToPart({ card, view, part }, step) {
  const at = (view?.parts.indexOf(part) ?? -1) + step;
  if (at < 0) return goTo(card);
  return view?.parts[at] ? goTo(view.parts[at].node) : goToCard(card, 1);
}

function markAndGoOn(place, value) {
  if (!place.view) return;
  markAt(place, value);
  return place.part ? goToPart(place, 1) : goToCard(place.card, 1);
}

async function labelSample() {
  const end = fairSample().at(-1)?.draw ?? 0;
  const { draw } = sample.slice(end).find((row) => !isLabelled(row)) ?? sample.find((row) => !isLabelled(row));
  [search.value, filter.value, order.value] = ["", "", "random"];
  await select(Math.ceil(draw / PAGE_SIZE));
  goTo(cards.children[(draw - 1) % PAGE_SIZE]);
}

const KEYS = {
  j: ({ card }) => goToCard(card, 1),
  k: ({ card }) => goToCard(card, -1),
  n: (place) => goToPart(place, 1),
  p: (place) => goToPart(place, -1),
  r: (place) => markAndGoOn(place, RIGHT),
  w: (place) => markAndGoOn(place, WRONG),
  u: (place) => place.view && markAt(place, null),
  i: ({ card }) => card.querySelector(".input")?.toggleAttribute("open"),
};
// Keys are taken in turn, so that one which is pressed while a page turns reaches the next reply.
let lastKey = Promise.resolve();

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (!Object.hasOwn(KEYS, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select") || (key !== "j" && !placeOf(event.target).card)) return;
  event.preventDefault();
  // A key that is held down must not label replies that nobody has read.
  if (event.repeat && "rw".includes(key)) return;
  lastKey = lastKey.then(() => KEYS[key](placeOf(document.activeElement))).catch(reportError);
});

cards.addEventListener("shown", ({ detail: { shown, entries } }) => {
  for (const [at, row] of shown.entries()) addControls(cards.children[at], row, entries[at]);
});
cards.addEventListener("click", ({ target }) => {
  if (!target.matches(".choice button")) return;
  const place = placeOf(target);
  const mark = marks.get(place.view.row.key);
  const said = place.part ? mark?.parts[place.part.name] : mark?.reply;
  markAt(place, said === Number(target.value) ? null : Number(target.value));
});
byId("draw").addEventListener("click", labelSample);
byId("download-sample").addEventListener("click", () => {
  hasNewMarks &&= !byId("biased").hidden;
  download(fairSample(), "sample");
});
byId("download-all").addEventListener("click", () => {
  hasNewMarks = false;
  download(sample.filter(isLabelled), "labelled");
});
byId("forget").addEventListener("click", () => {
  if (!confirm(`Delete your marks on ${replyCount(marks.size)}?`)) return;
  for (const key of [...marks.keys()]) setMark(key, null);
  showAllMarks();
});
addEventListener("storage", (event) => {
  if (event.key !== null && !event.key.startsWith(STORED_AS)) return;
  readMarks();
  showAllMarks();
});
addEventListener("beforeunload", (event) => {
  if (hasNewMarks && unsaved.size) event.preventDefault();
});

labelling.hidden = byId("guide").hidden = false;
showProgress();
