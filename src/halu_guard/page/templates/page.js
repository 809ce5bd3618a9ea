// Filters, searches and pages the cards. They come rendered and escaped, so no offset is read here.
"use strict";

const PAGE_SIZE = 25;
const [cards, controls, search, filter, order, count, pager, previous, next, page, pages] =
  "cards controls search filter order count pager previous next page pages"
    .split(" ")
    .map((id) => document.getElementById(id));
const shortcuts = document.querySelectorAll("[data-filter]");

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const numeral = (number) => number.toLocaleString("en");
// Only the replies that can be labelled have a `draw`.
const inRandomOrder = (some) => some.filter((row) => row.draw).sort((one, other) => one.draw - other.draw);

// Worst first. Each block of cards stays compressed until one of them is shown or searched.
const blocks = Array.from(document.querySelectorAll("[data-keys]"), (holder) => ({
  holder,
  rows: JSON.parse(holder.dataset.keys).map(([standing, kind, number, labelling], place) => ({
    holder, place, standing, kind, number, ...labelling,
  })),
}));
const rows = blocks.flatMap((block) => block.rows);
let wordsRead = null;
let current = 1;
let latest = 0;

function unpack(holder) {
  const binary = atob(holder.textContent);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

async function readWords() {
  for (const block of blocks) {
    const entries = await unpack(block.holder);
    for (const row of block.rows) row.words = folded(entries[row.place].words);
  }
}

async function matching() {
  const terms = folded(search.value).split(/\s+/).filter(Boolean);
  if (terms.length) await (wordsRead ??= readWords());
  const matches = rows.filter(
    (row) =>
      (!filter.value || [row.standing, row.kind, row.marked].includes(filter.value)) &&
      terms.every((term) => row.words.includes(term)),
  );
  if (order.value === "random") return inRandomOrder(matches);
  return order.value === "input" ? matches.sort((one, other) => one.number - other.number) : matches;
}

async function entriesOf(shown) {
  const unpacked = new Map();
  for (const { holder } of shown) {
    if (!unpacked.has(holder)) unpacked.set(holder, await unpack(holder));
  }
  return shown.map((row) => unpacked.get(row.holder)[row.place]);
}

async function show(wanted, { focus = false } = {}) {
  const request = ++latest;
  cards.ariaBusy = true;
  if (search.value && !rows.at(-1)?.words) count.textContent = "Searching…";
  const matches = await matching();
  if (request !== latest) return;
  const last = Math.max(Math.ceil(matches.length / PAGE_SIZE), 1);
  current = Math.min(Math.max(Math.trunc(wanted) || 1, 1), last);
  const first = (current - 1) * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  const entries = await entriesOf(shown);
  if (request !== latest) return;

  cards.innerHTML = entries.map((entry) => entry.card).join("");
  cards.dispatchEvent(new CustomEvent("shown", { detail: { shown, entries } }));
  count.textContent = shown.length
    ? `${numeral(first + 1)}–${numeral(first + shown.length)} of ${numeral(matches.length)}`
    : "No reply matches";
  pager.hidden = last === 1;
  previous.disabled = current === 1;
  next.disabled = current === last;
  page.value = current;
  page.max = last;
  pages.textContent = numeral(last);
  // The controls stick to the top of the window, and the list should start just below them.
  const covered = controls.getBoundingClientRect().bottom - cards.getBoundingClientRect().top;
  if (covered > 0) scrollBy(0, -covered);
  if (focus) cards.firstElementChild?.focus({ preventScroll: true });
  cards.ariaBusy = false;
}

function select(wanted = 1) {
  for (const button of shortcuts) button.ariaPressed = button.dataset.filter === filter.value;
  return show(wanted);
}

const turnTo = (wanted) => show(wanted, { focus: true });

for (const control of [search, filter, order]) control.addEventListener("input", () => select());
for (const button of shortcuts) {
  button.addEventListener("click", () => {
    filter.value = filter.value === button.dataset.filter ? "" : button.dataset.filter;
    select();
  });
}
previous.addEventListener("click", () => turnTo(current - 1));
next.addEventListener("click", () => turnTo(current + 1));
page.addEventListener("change", () => turnTo(page.valueAsNumber));
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
  }
});

controls.hidden = cards.hidden = false;
select();
