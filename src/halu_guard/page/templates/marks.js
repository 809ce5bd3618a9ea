
// What marks mean, and where they are kept.
//
// A mark is { label, reply, parts }. `reply` is what was said of the whole, `parts` what was said
// of each sentence and call, and `label` follows from both. Each is 0 (right), 1 (wrong) or null.
const [RIGHT, WRONG] = [0, 1];
const labelling = document.getElementById("labelling");
const sample = inRandomOrder(rows);
const marks = new Map();
const unsaved = new Set();
// Files on one disk can share their storage, so it names the page and holds no text of a reply.
const STORED_AS = `halu-guard marks ${JSON.stringify([location.pathname, labelling.dataset.log])} `;

const labelOf = (row) => marks.get(row.key)?.label ?? null;

// `parts` are those on the card now. A part `isNeeded` if it is a claim or a call.
function withMark(old, parts, name, value) {
  const said = Object.fromEntries(parts.map((part) => [part.name, old?.parts[part.name] ?? null]));
  // A later release may cut the reply into other sentences.
  const hasLostFault = Object.entries(old?.parts ?? {}).some(([one, was]) => was === WRONG && !(one in said));
  let reply = hasLostFault ? WRONG : (old?.reply ?? null);
  if (name) {
    said[name] = value;
    if (reply === RIGHT && value !== RIGHT) reply = null;
  } else {
    reply = value;
    if (value !== WRONG) for (const one in said) said[one] = value;
    else if (old?.label === RIGHT) for (const one in said) said[one] = null;
  }
  const needed = parts.filter((part) => part.isNeeded);
  const isAllRight = needed.length && needed.every((part) => said[part.name] === RIGHT);
  const label = Object.values(said).includes(WRONG) ? WRONG : (reply ?? (isAllRight ? RIGHT : null));
  const isEmpty = label === null && Object.values(said).every((one) => one === null);
  return isEmpty ? null : { label, reply, parts: said };
}

// The keys of a labelled row. The parts' names hold code points, which were counted in Python.
function labelFields({ label, parts }) {
  if (label === RIGHT) return { label, spans: [] };
  if (Object.values(parts).every((one) => one === null)) return { label };
  const spans = (wanted) =>
    Object.keys(parts)
      .filter((name) => parts[name] === wanted && !name.startsWith("call"))
      .map((name) => name.split("-").map(Number))
      .map(([start, end]) => ({ start, end }));
  return { label, spans: spans(WRONG), unlabelled_spans: spans(null) };
}

function stores(action) {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

// Each reply has an item of its own, so that two tabs do not overwrite each other's work.
function setMark(key, mark) {
  if (mark) marks.set(key, mark);
  else marks.delete(key);
  const isSaved = stores(() =>
    mark ? localStorage.setItem(STORED_AS + key, JSON.stringify(mark)) : localStorage.removeItem(STORED_AS + key),
  );
  if (isSaved) unsaved.delete(key);
  else unsaved.add(key);
}

function readMarks() {
  for (const key of marks.keys()) if (!unsaved.has(key)) marks.delete(key);
  for (const item of Object.keys(localStorage).filter((one) => one.startsWith(STORED_AS))) {
    const key = item.slice(STORED_AS.length);
    if (!unsaved.has(key)) marks.set(key, JSON.parse(localStorage.getItem(item)));
  }
}

const canRead = stores(readMarks);
const canStore =
  canRead &&
  stores(() => {
    localStorage.setItem("halu-guard probe", "");
    localStorage.removeItem("halu-guard probe");
  });
