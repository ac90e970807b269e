// Plays an episode's videos in step. Frame n of each lasts from n ÷ fps to (n + 1) ÷ fps.

/** One seek at a time: Chromium may never finish one that interrupts another. */
function goTo(video, time) {
  video.onseeked = video.seeking ? () => goTo(video, time) : null;
  if (!video.seeking) video.currentTime = time;
}

export class Player {
  frame = 0;
  playing = false;
  rate = 1;
  #ticking = null;

  constructor(videos, length, fps, onFrame) {
    Object.assign(this, { videos, length, fps, onFrame });
  }

  /** A video that failed must not hold up the others. */
  get #sound() {
    return this.videos.filter((video) => !video.error);
  }

  seek(frame) {
    this.#show(frame);
    for (const video of this.#sound) goTo(video, (this.frame + 0.5) / this.fps);
  }

  play() {
    if (this.playing) return;
    this.playing = true;
    let last = performance.now();
    let fraction = 0;
    const tick = (now) => {
      const [leader, ...followers] = this.#sound;
      if (leader) {
        this.#keepInStep(leader, followers);
        if (!leader.seeking) this.#show(Math.floor(leader.currentTime * this.fps + 1e-3));
      } else {
        fraction += (Math.max(now - last, 0) / 1000) * this.fps * this.rate;
        this.#show(this.frame + Math.floor(fraction));
        fraction %= 1;
      }
      last = now;
      if (this.frame === this.length - 1 || leader?.ended) this.pause();
      else this.#ticking = requestAnimationFrame(tick);
    };
    this.#ticking = requestAnimationFrame(tick);
    this.onFrame(this.frame);
  }

  /** All cameras then show exactly the frame of the plots. */
  pause() {
    cancelAnimationFrame(this.#ticking);
    this.playing = false;
    for (const video of this.videos) video.pause();
    this.seek(this.frame);
  }

  close() {
    cancelAnimationFrame(this.#ticking);
    for (const video of this.videos) {
      video.onerror = video.onseeked = null;
      video.removeAttribute("src");
      video.load(); // which frees its connection
    }
  }

  #keepInStep(leader, followers) {
    const ready = [leader, ...followers].every((video) => video.readyState >= video.HAVE_CURRENT_DATA);
    for (const video of [leader, ...followers]) {
      const behind = leader.currentTime - video.currentTime;
      if (ready && Math.abs(behind) > 0.3 * this.rate) goTo(video, leader.currentTime);
      const nudge = Math.abs(behind) * this.fps > 0.5 ? 0.15 * Math.sign(behind) : 0;
      video.playbackRate = this.rate * (1 + nudge);
      if (!ready) video.pause();
      else if (video.paused && !video.ended) video.play().catch(() => {}); // a pause may overtake it
    }
  }

  #show(frame) {
    this.frame = Math.min(Math.max(frame, 0), this.length - 1);
    this.onFrame(this.frame);
  }
}
