// A small plot for each command and its reading, over those of the task's other episodes.

import { element, figure } from "./page.js";

const MAX_PANELS = 120;

/** The server sends float32 in base64, column after column. */
export function decoded({ action, state, ...rest }) {
  const floats = (text) => new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  const vectors = { action: floats(action), state: floats(state) };
  const column = (role, at) => (at == null ? [] : vectors[role].subarray(at * rest.length, (at + 1) * rest.length));
  return { stride: 1, ...rest, column };
}

/** The panels that are worth showing, each with its `low` and `high` over the episodes. */
export function scaled(panels, episodes, every) {
  const found = panels.map((panel) => {
    let [low, high] = [Infinity, -Infinity];
    for (const episode of episodes) {
      for (const role of ["action", "state"]) {
        for (const value of episode.column(role, panel[role])) {
          if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
        }
      }
    }
    return { ...panel, low, high };
  });
  const main = found.filter((panel) => panel.main && panel.high > panel.low);
  return (every || !main.length ? found : main).slice(0, MAX_PANELS);
}

/** `frames` is the width in frames. `onPoint` gets the frame under the pointer. */
export function plots(panels, episode, peers, frames, onPoint) {
  const figures = panels.map((panel) => {
    const canvas = element("canvas");
    new ResizeObserver(() => draw(canvas, panel, episode, peers, frames)).observe(canvas);
    const point = (event) => event.buttons && onPoint(Math.round((event.offsetX / event.target.clientWidth) * (frames - 1)));
    const limits = panel.high >= panel.low ? `${figure(panel.low)} to ${figure(panel.high)}` : "";
    const caption = element("figcaption", {}, element("span", {}, panel.name), element("span", {}, limits));
    return element("figure", {}, caption, element("div", { className: "plot", onpointerdown: point, onpointermove: point }, canvas));
  });
  return element("div", { className: "panels" }, ...figures);
}

function draw(canvas, panel, episode, peers, frames) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  const line = (source, role, colour, lineWidth) => {
    Object.assign(context, { strokeStyle: style.getPropertyValue(colour), lineWidth, lineJoin: "round" });
    context.beginPath();
    let drawing = false;
    source.column(role, panel[role]).forEach((value, at) => {
      const share = panel.high > panel.low ? (value - panel.low) / (panel.high - panel.low) : 0.5;
      const place = [(at * source.stride * width) / Math.max(frames - 1, 1), 3 + (height - 6) * (1 - share)];
      if (drawing) context.lineTo(...place);
      else context.moveTo(...place);
      drawing = Number.isFinite(value); // NaN leaves a gap
    });
    context.stroke();
  };
  for (const peer of peers) line(peer, panel.action == null ? "state" : "action", "--peer", 1);
  line(episode, "state", "--orange", 1.4);
  line(episode, "action", "--blue", 1.4);
}
