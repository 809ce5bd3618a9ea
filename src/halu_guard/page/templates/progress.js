
// How far the labels are from what `halu-guard calibrate` needs.
const NEEDED = Number(labelling.dataset.needed);
const byId = (id) => document.getElementById(id);
const isLabelled = (row) => labelOf(row) !== null;
const replyCount = (number) => `${numeral(number)} ${number === 1 ? "reply" : "replies"}`;

// The start of the random order, as far as it is labelled. About one reply in ten may be skipped.
// Labels further on were chosen some other way, such as by score.
function fairSample() {
  const labelled = sample.filter(isLabelled);
  const last = labelled.findLastIndex((row, before) => row.draw - 1 - before <= 1 + before / 10);
  return labelled.slice(0, last + 1);
}

// `calibrate` leaves out a wrong reply whose fault may lie in a tool call alone.
function labelsWords(row) {
  const mark = marks.get(row.key);
  const hasCalls = Object.keys(mark.parts).some((name) => name.startsWith("call"));
  return mark.label === RIGHT || !hasCalls || labelFields(mark).spans?.length > 0;
}

// Kinds of reply are calibrated apart, and a group counts once for each label.
function needs(fair) {
  const kinds = new Map();
  for (const { replyKind, group } of sample.filter((row) => row.replyKind)) {
    if (!kinds.has(replyKind)) kinds.set(replyKind, { size: 0, onPage: new Set(), groups: [new Set(), new Set()] });
    kinds.get(replyKind).size++;
    kinds.get(replyKind).onPage.add(group);
  }
  for (const row of fair.filter(labelsWords)) kinds.get(row.replyKind)?.groups[labelOf(row)].add(row.group);
  return [...kinds].sort(([, one], [, other]) => other.size - one.size);
}

const isEnough = (groups) => groups.every((one) => one.size >= NEEDED);

function progressLine(title, { size, onPage, groups }) {
  const line = element("div");
  line.append(element("span", `${title} (${numeral(size)})`));
  for (const [label, word] of ["right", "wrong"].entries()) {
    const count = element("label");
    count.append(
      Object.assign(element("progress"), { max: NEEDED, value: groups[label].size }),
      `${numeral(groups[label].size)} of ${NEEDED} ${word}`,
    );
    line.append(count);
  }
  const waiting = size < 2 * NEEDED || onPage.size < NEEDED ? "Too few to calibrate" : "Needs more labels";
  line.append(isEnough(groups) ? element("span", "Enough to calibrate", "tone supported") : element("span", waiting, "quiet"));
  return line;
}

function showProgress() {
  for (const row of sample) {
    row.marked = ["right", "wrong"][labelOf(row)] ?? (marks.has(row.key) ? "partly" : "unmarked");
  }
  const [fair, all] = [fairSample(), sample.filter(isLabelled)];
  const kinds = needs(fair);
  byId("progress").replaceChildren(...kinds.map(([title, kind]) => progressLine(title, kind)));
  byId("download-sample").textContent = `Download the sample (${numeral(fair.length)})`;
  byId("download-sample").disabled = !fair.length;
  byId("download-all").textContent = `Download all labelled (${numeral(all.length)})`;
  byId("download-all").disabled = !all.length;
  byId("draw").disabled = all.length === sample.length;
  byId("forget").disabled = !marks.size;
  byId("unsaved").hidden = canStore && !unsaved.size;
  byId("biased").hidden = all.length === fair.length;
  byId("biased").firstChild.textContent = `${replyCount(all.length - fair.length)} labelled outside the random sample.`;
  const absent = marks.size - sample.filter((row) => marks.has(row.key)).length;
  byId("absent").hidden = !absent;
  byId("absent").textContent = `Changed or no longer on this page, and so not downloaded: ${replyCount(absent)} that you marked.`;
  const wrong = fair.filter((row) => labelOf(row) === WRONG).length;
  const enough = kinds.length && isEnough(kinds[0][1].groups) ? " · enough to calibrate" : "";
  const warning = byId("unsaved").hidden ? "" : " · not stored";
  byId("guide").lastChild.textContent = `Sample: ${numeral(fair.length - wrong)} right, ${numeral(wrong)} wrong${enough}${warning}`;
}
