// The game's own pictures. A long episode has only every n-th, and the last.

class FramesView {
  name = "Frames";

  constructor(element, episode) {
    Object.assign(this, { element, episode });
  }

  open() {
    const [width, height] = [WIDTH - 2 * MARGIN, HEIGHT - 2 * MARGIN], [across, down] = this.episode.frames.size;
    const isSmall = Math.min(width / across, height / down) >= 2;
    this.image = svg("image", { x: -width / 2, y: -height / 2, width, height, class: isSmall ? "pixels" : "", decoding: "sync" });
    this.caption = svg("text", { class: "tick", y: height / 2 + 9 });
    Object.assign(this.element, { onclick: null, onpointermove: null }).replaceChildren(this.image, this.caption);
    this.element.style.cursor = "";
    resize(this.element, WIDTH, HEIGHT);
  }

  legend() {
    const { every } = this.episode.frames;
    return legend({ [`To keep the page small, it has one frame in ${every}.`]: every > 1 });
  }

  show({ step }) {
    const { type, images, every } = this.episode.frames, isLast = step === this.episode.steps;
    set(this.image, { href: `data:${type};base64,${images.at(isLast ? -1 : Math.floor(step / every))}` });
    this.caption.textContent = isLast || step % every === 0 ? "" : `the frame of step ${step - (step % every)}`;
  }

  move() {}
}

/** The classes that can show an episode, the most telling first. */
function viewsOf({ scenes, fort, frames, area }) {
  const drawn = scenes ? SceneView : fort && FortView;
  return [drawn, frames && FramesView, !drawn && area && MapView].filter(Boolean);
}
