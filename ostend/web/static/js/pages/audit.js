// An audit: judge a random sample of a concept, and get its precision with an interval.
import { get } from "../api.js";
import { chooseConcept, decide } from "../deciding.js";
import { button, empty, fill, h } from "../dom.js";
import { onKeys } from "../keys.js";
import { Marks, markingGrid } from "../marking.js";
import { conceptChip } from "../pictures.js";
import { go, link } from "../router.js";
import { may } from "../session.js";
import { count, percent } from "../words.js";

const SIZES = [20, 50, 100, 200];

export default async function audit(body, parameters, signal) {
  if (!may("curator")) return fill(body, empty("Audits are for curators", "Their results show with each concept."));
  if (!parameters.concept) return fill(body, invitation());
  const size = Number(parameters.size ?? 50);
  const path = `concepts/${Number(parameters.concept)}`;
  const concept = await get(path, {}, signal);
  // The tab keeps the sample and its verdicts, so a reload neither loses them nor draws again.
  const sample = history.state?.sample ?? (await get(`${path}/audit`, { size }, signal));
  const marks = new Marks(() => {}, history.state?.marks);
  const grid = markingGrid("Sample", marks, mark);
  const unjudged = () => sample.map(({ key }) => key).filter((key) => !marks.of(key));
  const restAreRight = () => mark(unjudged(), "right");
  const [tally, finish] = [h("span"), button("Finish", record, { kind: ".primary" })];

  function mark(keys, value) {
    marks.set(keys, value);
    paint();
  }

  function undo() {
    marks.undo();
    paint();
  }

  function paint() {
    grid.paint();
    fill(tally, marks.tally());
    finish.disabled = !sample.length || unjudged().length > 0; // judging only the easy ones would bias it
    history.replaceState({ sample, marks: marks.toJSON() }, "");
  }

  async function record() {
    finish.disabled = true;
    const verdicts = { right: marks.keys("right"), wrong: marks.keys("wrong") };
    const result = await decide(`${path}/audit`, verdicts, "The audit is saved").finally(paint);
    if (!result) return;
    history.replaceState(null, "");
    fill(body, verdict(concept, result));
  }

  const resize = (event) => go("review", { ...parameters, size: event.target.value });
  const sizes = h("select", { "aria-label": "Sample size", onchange: resize }, SIZES.map((one) => h("option", { value: one, selected: one === size }, count(one, "image"))));
  const head = h(".row.hint", null, h("h2", null, conceptChip(concept.id, concept.name)), h("span.grow", null, "A random sample. Judge every image: does it belong?"), sizes);
  const dock = h(".dock", null, tally, button("Undo", undo, { icon: "undo", key: "Z" }), button("The rest are right", restAreRight), finish);
  fill(body, head, grid.element, dock);
  grid.show(sample);
  grid.focus();
  onKeys(signal, { ...grid.entryKeys, z: undo });
  paint();
}

function invitation() {
  async function choose() {
    const concept = await chooseConcept("Audit which concept?");
    if (concept) go("review", { tab: "audit", concept: concept.id });
  }
  const why = h("p.muted", null, "Judge a random sample of a concept's images, and get its precision with a 95% interval.");
  return h(".card.verdict", null, h("h1", null, "How right is a concept?"), why, button("Choose a concept", choose, { kind: ".primary" }));
}

function verdict({ id, name }, { precision, low, high, judged, right }) {
  return h(
    ".card.verdict",
    null,
    h("a", { href: link("concept", { id }) }, conceptChip(id, name)),
    h("strong", null, percent(precision)),
    h(".interval", null, h("i", { style: { left: percent(low), width: percent(high - low) } })),
    h("p", null, `${right} of ${judged} were right. With 95% confidence, its precision is ${percent(low)} to ${percent(high)}.`),
    h("p.muted", null, "Your verdicts stand as rulings."),
  );
}
