// The list of episodes. Only the rows in view exist, so its size does not matter.

import { badge, byId, element } from "./page.js";

const ROW_HEIGHT = 64;
const SPARE_ROWS = 3;

export class EpisodeList {
  #drawn = new Map();
  /** The rows of the dataset that are listed, in order. */
  order = [];
  current = null;
  audit = { badges: {}, speed: [], urgency: [] };

  constructor(dataset, decisions, onChoose) {
    Object.assign(this, { dataset, decisions, onChoose });
    this.rowOf = new Map(dataset.episode.map((episode, row) => [episode, row]));
    for (const id of ["search", "filter", "sort"]) byId(id).addEventListener("input", () => this.arrange());
    byId("list").addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(byId("list"));
  }

  recordedTask(episode) {
    const { tasks, task } = this.audit.tasks ? this.audit : this.dataset;
    return tasks[task[this.rowOf.get(episode)]] ?? "";
  }

  taskOf = (episode) => this.decisions.of(episode).task ?? this.recordedTask(episode);
  episodes = () => this.order.map((row) => this.dataset.episode[row]);

  /** The episode so many places after the current one, or the first if that is not listed. */
  neighbour(step) {
    const place = this.order.indexOf(this.rowOf.get(this.current));
    return this.dataset.episode[this.order[place < 0 ? 0 : place + step]];
  }

  /** Decisions do not rearrange the list, so that no row moves away while it is being judged. */
  arrange() {
    const { episode, length } = this.dataset;
    const { urgency, speed } = this.audit;
    const orders = {
      urgency: (a, b) => (urgency[b] ?? 0) - (urgency[a] ?? 0),
      number: () => 0,
      longest: (a, b) => length[b] - length[a],
      shortest: (a, b) => length[a] - length[b],
      slowest: (a, b) => (speed[a] ?? 1e9) - (speed[b] ?? 1e9),
      fastest: (a, b) => (speed[b] ?? 0) - (speed[a] ?? 0),
      task: (a, b) => this.taskOf(episode[a]).localeCompare(this.taskOf(episode[b])),
    };
    const [filter, search] = [this.#filter(), this.#search()];
    this.order = [...episode.keys()].filter((row) => filter(row) && search(episode[row])).sort(orders[byId("sort").value]);
    byId("shown").textContent = `${this.order.length.toLocaleString()} of ${episode.length.toLocaleString()}`;
    byId("rows").style.height = `${ROW_HEIGHT * this.order.length}px`;
    this.draw();
  }

  choose(episode) {
    this.current = episode;
    const top = ROW_HEIGHT * this.order.indexOf(this.rowOf.get(episode));
    const list = byId("list");
    if (top >= 0) list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * ROW_HEIGHT - list.clientHeight), top);
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight } = byId("list");
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const rows = this.order.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    // Rows that stay keep their elements, and so their pictures.
    this.#drawn = new Map(rows.map((row) => [row, this.#drawn.get(row) ?? this.#newRow(row)]));
    rows.forEach((row, place) => this.#fill(this.#drawn.get(row), row, first + place));
    byId("rows").replaceChildren(...this.#drawn.values());
  }

  #filter() {
    const wanted = byId("filter").value;
    return (row) => {
      const { verdict, trim, task } = this.decisions.of(this.dataset.episode[row]);
      const tests = { all: true, flagged: this.audit.urgency[row] > 0, undecided: !verdict, edited: trim || task };
      return wanted in tests ? tests[wanted] : verdict === wanted;
    };
  }

  #search() {
    const text = byId("search").value.trim().toLowerCase();
    if (/^\d[\d\s,-]*$/.test(text)) {
      const ranges = text.split(/[\s,]+/).filter(Boolean).map((item) => item.split("-").filter(Boolean).map(Number));
      return (episode) => ranges.some(([low, high = low]) => low <= episode && episode <= high);
    }
    const words = text.split(/\s+/).filter(Boolean);
    const about = (episode) => `${this.taskOf(episode)} ${this.audit.badges[episode] ?? ""}`.toLowerCase();
    return (episode) => words.every((word) => about(episode).includes(word));
  }

  #newRow(row) {
    const episode = this.dataset.episode[row];
    const picture = { alt: "", fetchPriority: "low", src: `episodes/${episode}/cameras/0.jpg` };
    const onerror = (event) => (event.target.style.visibility = "hidden");
    const image = this.dataset.cameras.length > 0 && element("img", { ...picture, onerror });
    const made = element("div", { className: "row", onclick: () => this.onChoose(episode) }, image, element("div"));
    made.dataset.episode = episode;
    return made;
  }

  #fill(made, row, place) {
    const episode = this.dataset.episode[row];
    const { verdict, trim, task } = this.decisions.of(episode);
    const speed = this.audit.speed[row];
    const figures = ` ${(this.dataset.length[row] / this.dataset.fps).toFixed(1)} s${speed ? ` · speed ${speed.toFixed(2)}` : ""} `;
    const found = (this.audit.badges[episode] ?? []).map(([id, severity]) => badge(severity, id));
    made.style.top = `${ROW_HEIGHT * place}px`;
    made.ariaCurrent = episode === this.current;
    made.classList.toggle("excluded", verdict === "exclude");
    made.lastChild.replaceChildren(
      element("p", {}, element("b", {}, String(episode)), figures, verdictBadge(verdict)),
      element("p", { className: "soft" }, this.taskOf(episode)),
      element("p", {}, trim && badge("edited", "trimmed"), task && badge("edited", "reworded"), ...found),
    );
  }
}

export const verdictBadge = (verdict) => verdict && badge(verdict, verdict === "keep" ? "kept" : "excluded");
