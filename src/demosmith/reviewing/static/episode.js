// One episode: its cameras and plots, before and perhaps after a plan, under one scrubber.

import { verdictBadge } from "./list.js";
import { badge, byId, element, percent, request, stretch } from "./page.js";
import { Player } from "./player.js";
import { decoded, plots, scaled } from "./plots.js";

const TYPES = { h264: "avc1.64001f", av1: "av01.0.05M.08", vp9: "vp09.00.10.08" };
const CODECS = Object.keys(TYPES).filter((name) => element("video").canPlayType(`video/mp4; codecs="${TYPES[name]}"`));

export class EpisodeView {
  #players = [];
  #peersByTask = new Map();
  #ahead = new Map();
  #peers = [];
  /** The episode that is shown, and what the server says of it. */
  number = null;
  data = null;

  constructor(dataset, list, decisions) {
    Object.assign(this, { dataset, list, decisions });
    byId("scrubber").addEventListener("input", (event) => this.seek(Number(event.target.value)));
    byId("rate").addEventListener("input", () => this.#setRate());
    byId("every").addEventListener("input", () => this.#drawPlots());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#drawPlots());
  }

  get frame() {
    return this.#players[0]?.frame ?? 0;
  }

  get length() {
    return this.data.before?.length ?? this.dataset.length[this.list.rowOf.get(this.number)];
  }

  async open(number) {
    const data = await (this.#ahead.get(number) ?? this.#load(number));
    this.#ahead.delete(number);
    for (const player of this.#players) player.close();
    Object.assign(this, { number, data });
    const sides = [data.before, data.after].filter(Boolean);
    const videos = sides.map((side) => data.cameras.map((camera) => this.#video(camera, side === data.after)));
    this.#players = sides.map((side, at) => new Player(videos[at], side.length, this.dataset.fps, () => this.#showFrame()));
    byId("films").replaceChildren(...sides.map((side, at) => this.#cameras(side, videos[at])));
    byId("problem").textContent = data.problem ?? "";
    byId("scrubber").max = this.length - 1;
    this.#peers = [];
    this.#drawPlots();
    this.#setRate();
    this.showDecision();
    this.seek(this.decisions.of(number).trim?.[0] ?? 0);
    this.toggle();
    this.#loadPeers(number);
  }

  /** So that the next one is there at once. Asking for a video's first byte has it made. */
  prefetch(number) {
    if (number == null || this.#ahead.has(number)) return;
    const loading = this.#load(number);
    this.#ahead = new Map([[number, loading]]);
    const made = (address) => fetch(address, { headers: { Range: "bytes=0-0" }, priority: "low" });
    const addresses = (data) => data.cameras.map((camera) => address(number, camera, false));
    loading.then((data) => Promise.all(addresses(data).map(made))).catch(() => this.#ahead.delete(number));
  }

  /** Take what the finished audit says, without disturbing the play. */
  async refresh() {
    this.#ahead.clear();
    const { number } = this;
    const { marks, proposed, panels } = await this.#load(number);
    if (number !== this.number) return;
    Object.assign(this.data, { marks, proposed, panels });
    this.#drawPlots();
    this.showDecision();
  }

  /** The retimed side goes to the same moment of the recording. */
  seek(frame) {
    const [before, after] = this.#players;
    this.pause();
    before?.seek(frame);
    after?.seek(Math.round(this.data.after.times[before.frame]));
  }

  pause() {
    for (const player of this.#players) if (player.playing) player.pause();
  }

  /** Both sides then run in real time, so the retimed one draws ahead. */
  toggle() {
    if (this.#players.some((player) => player.playing)) return this.pause();
    if (this.frame >= this.length - 1) this.seek(0);
    for (const player of this.#players) player.play();
  }

  showDecision() {
    if (!this.data) return;
    const { verdict, trim, task } = this.decisions.of(this.number);
    const { marks, proposed, after } = this.data;
    const seconds = (frame) => (frame / this.dataset.fps).toFixed(1);
    const span = ([start, stop]) => `${seconds(start)} to ${seconds(stop)} s`;
    byId("title").textContent = `Episode ${this.number}`;
    byId("task").textContent = this.list.taskOf(this.number);
    const badges = [verdictBadge(verdict), trim && badge("edited", `keeps ${span(trim)}`), task && badge("edited", "reworded")];
    byId("verdict").replaceChildren(...badges.filter(Boolean));
    byId("accept").disabled = !proposed;
    byId("clear").disabled = !trim;

    const cuts = (after?.cuts ?? []).map(({ frames, reason }) => ({ id: "cut", severity: "cut", text: `${span(frames)}: ${reason}`, frames: [frames] }));
    const lane = (className, [start, stop]) => stretch(className, start / this.length, stop / this.length);
    byId("lanes").replaceChildren(
      ...[...marks, ...cuts].flatMap(({ severity, frames }) => frames.map((own) => lane(severity, own))),
      ...(trim ? [lane("trimmed", [0, trim[0]]), lane("trimmed", [trim[1], this.length])] : []),
      ...(proposed && !trim ? [lane("proposed", proposed)] : []),
    );
    const offer = proposed && !trim ? [{ id: "proposed trim", severity: "keep", text: `Keep ${span(proposed)}`, frames: [proposed] }] : [];
    const item = ({ id, severity, text, frames }) =>
      element("li", { onclick: () => this.seek(frames[0]?.[0] ?? 0) }, badge(severity, id), text);
    const common = new Map(marks.filter((mark) => mark.common).map(({ id, severity, text }) => [id, Object.assign(badge(severity, id), { title: text })]));
    const rest = common.size ? [element("li", { className: "soft" }, "As in most episodes: ", ...common.values())] : [];
    byId("marks").replaceChildren(...[...marks.filter((mark) => !mark.common), ...offer, ...cuts].map(item), ...rest);
    const style = byId("plots").firstChild?.style;
    style?.setProperty("--from", percent((trim?.[0] ?? 0) / this.#width));
    style?.setProperty("--to", percent((trim?.[1] ?? this.#width) / this.#width));
  }

  /** Both sides have one axis of time. */
  get #width() {
    return Math.max(this.length, this.data.after?.length ?? 0);
  }

  async #load(number) {
    const { before, after, ...rest } = await request(`episodes/${number}`);
    return { ...rest, before: before && decoded(before), after: after && decoded(after) };
  }

  async #loadPeers(number) {
    const task = this.dataset.task[this.list.rowOf.get(number)];
    const load = () => request(`episodes/${number}/peers`).then((peers) => peers.map(decoded), () => []);
    this.#peersByTask.set(task, this.#peersByTask.get(task) ?? load());
    const peers = await this.#peersByTask.get(task);
    if (number !== this.number) return;
    this.#peers = peers.filter((peer) => peer.episode !== number);
    this.#drawPlots();
  }

  #video(camera, retimed) {
    const video = element("video", { muted: true, playsInline: true, preload: "auto", onclick: () => this.toggle() });
    video.src = address(this.number, camera, retimed);
    return video;
  }

  #cameras(side, videos) {
    const figures = videos.map((video, at) => {
      const caption = element("figcaption", {}, this.dataset.cameras[this.data.cameras[at]]);
      video.onerror = async () => {
        const cause = await request(video.src).then(() => "", (error) => error.message);
        Object.assign(caption, { className: "error", textContent: `${caption.textContent}: ${cause}` });
      };
      return element("figure", {}, video, caption);
    });
    const title = `${side === this.data.after ? "After" : "Before"}: ${(side.length / this.dataset.fps).toFixed(1)} s`;
    return element("div", {}, this.data.after && element("h3", {}, title), element("div", { className: "cameras" }, ...figures));
  }

  #drawPlots() {
    const { before, after, panels } = this.data ?? {};
    if (!before) return byId("plots").replaceChildren();
    const shown = scaled(panels, [before, ...(after ? [after] : []), ...this.#peers], byId("every").checked);
    const recorded = (frame) => after.times.findLastIndex((time) => time <= frame);
    byId("plots").replaceChildren(
      plots(shown, before, this.#peers, this.#width, (frame) => this.seek(frame)),
      ...(after ? [plots(shown, after, [], this.#width, (frame) => this.seek(recorded(frame)))] : []),
    );
    this.showDecision();
    this.#showFrame();
  }

  #setRate() {
    for (const player of this.#players) player.rate = Number(byId("rate").value);
  }

  #showFrame() {
    byId("scrubber").value = this.frame;
    byId("time").value = `${(this.frame / this.dataset.fps).toFixed(2)} s · frame ${this.frame}`;
    byId("play").textContent = this.#players.some((player) => player.playing) ? "Pause" : "Play";
    this.#players.forEach((player, at) => byId("plots").children[at]?.style.setProperty("--at", percent(player.frame / (this.#width - 1))));
  }
}

function address(episode, camera, retimed) {
  return `episodes/${episode}/cameras/${camera}.mp4?codecs=${CODECS}${retimed ? "&retimed" : ""}`;
}
