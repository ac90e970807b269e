// What is decided of each episode. The page shows a change only once the server has saved it.

import { request } from "./page.js";

const UNDECIDED = { verdict: null, trim: null, task: null };
const MAX_UNDONE = 200;

export class Decisions {
  #byEpisode = {};
  #history = [];
  version = "";

  constructor(snapshot, onChange) {
    this.onChange = () => {};
    this.take(snapshot);
    this.onChange = onChange;
  }

  of = (episode) => this.#byEpisode[episode] ?? UNDECIDED;
  count = (test) => Object.values(this.#byEpisode).filter(test).length;

  get canUndo() {
    return this.#history.length > 0;
  }

  take({ version, decisions }) {
    if (!decisions) return;
    this.version = version;
    this.#byEpisode = decisions;
    this.onChange();
  }

  /** Set one field. The server refuses if it no longer is what this page has seen. */
  async set(episodes, field, valueOf) {
    const changes = episodes.map((episode) => ({
      episode,
      before: { [field]: this.of(episode)[field] },
      after: { [field]: valueOf(episode) },
    }));
    const saved = await this.#send(changes);
    this.#history = [...this.#history.slice(1 - MAX_UNDONE), changes.map((change) => undoing(change, field, saved))];
    this.take(saved);
  }

  /** Returns the first episode that it changed. */
  async undo() {
    const changes = this.#history.pop();
    if (changes) this.take(await this.#send(changes));
    return changes?.[0].episode;
  }

  async #send(changes) {
    try {
      return await request("edits", { changes });
    } catch (error) {
      this.take((await request("status")).edits);
      throw error;
    }
  }
}

function undoing({ episode, before }, field, saved) {
  return { episode, before: { [field]: saved.decisions[episode]?.[field] ?? null }, after: before };
}
