// One search as it unfolds: its pages and marks. It outlasts a reload and the Back button.
import { get, newToken, post } from "./api.js";
import { Marks } from "./marking.js";
import { save } from "./outbox.js";
import { knownName, session } from "./session.js";

const PAGE = 20;
const QUESTIONS = 6;
const KEPT = 30; // searches of one tab
const prefix = () => `ostend:${session.collection.uid}:search:`;
const keysOf = (items) => items.map((item) => item.key);

export class Inquiry {
  /** `asked` has one of key, text, picture and teach, and perhaps where. */
  constructor({ key, text, picture, teach, where }) {
    const kept = JSON.parse(sessionStorage.getItem(prefix() + history.state?.search));
    const fresh = { id: `${Date.now()}-${newToken()}`, query: { key, text, picture }, pages: [], at: 0, user: null };
    Object.assign(this, kept && (kept.user ?? knownName()) === knownName() ? kept : fresh, { teach, where });
    this.marks = new Marks((pairs) => this.#save(pairs), this.marks);
    history.replaceState({ search: this.id }, "");
  }

  get page() {
    return this.pages[this.at];
  }

  async turnTo(at, signal) {
    this.pages[at] ??= await (this.teach && at === 0 ? this.#lesson(signal) : this.#results(at, signal));
    this.at = at;
  }

  /** What search would show on this page with nothing learned, and no marks. */
  async plainNeighbours(signal) {
    const { hits } = await post("search", { ...this.#asking(this.at), learned: false }, { signal });
    return hits;
  }

  /** Goes back to the page of the mark. Later pages came from that mark, and go if they have none of their own. */
  undo() {
    const keys = new Set(this.marks.history.at(-1)?.map(([key]) => key));
    const holds = (page, test) => [...page.hits, ...page.questions].some((item) => test(item.key));
    const own = (page) => holds(page, (key) => keys.has(key));
    const leaves = !own(this.page) && this.pages.some(own);
    if (leaves) this.at = this.pages.findIndex(own);
    this.marks.undo();
    while (leaves && this.pages.length > this.at + 1 && !holds(this.pages.at(-1), this.marks.of)) this.pages.pop();
  }

  remember() {
    const older = Object.keys(sessionStorage).filter((name) => name.startsWith(prefix())).sort().slice(0, -KEPT);
    older.forEach((name) => sessionStorage.removeItem(name));
    sessionStorage.setItem(prefix() + this.id, JSON.stringify(this));
  }

  #asking(at) {
    return { ...this.query, where: this.where, k: PAGE, exclude: keysOf(this.pages.slice(0, at).flatMap((page) => page.hits)) };
  }

  #results(at, signal) {
    const marks = { positive: this.marks.keys("right"), negative: this.marks.keys("wrong") };
    return post("search", { ...this.#asking(at), ...marks, questions: QUESTIONS }, { signal });
  }

  async #lesson(signal) {
    const { query, questions } = await get("questions", { where: this.where }, signal);
    this.query = { key: query };
    return { hits: questions, questions: [], lesson: true };
  }

  #save(pairs) {
    const having = (mark) => pairs.filter((pair) => pair[1] === mark).map(([key]) => key);
    const untold = this.pages.slice(0, this.at + 1).filter((page) => !page.told);
    const { key, ...outside } = this.query;
    this.user ??= knownName();
    save(
      this.id,
      { user: this.user, query: key, ...outside, version: this.pages[0].version },
      {
        positive: having("right"),
        negative: having("wrong"),
        cleared: having(null),
        shown: keysOf(untold.flatMap((page) => (page.lesson ? [] : page.hits))),
        questions: keysOf(untold.flatMap((page) => (page.lesson ? page.hits : page.questions))),
      },
    );
    untold.forEach((page) => (page.told = true));
  }
}
