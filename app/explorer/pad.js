// The drawing area, for a mouse, a pen or a finger. Its shape depends on the model, and never changes the strokes.

const FILL = 0.9; // of the pad, for a drawing that is shown smaller to fit

export class Pad {
  #pointer = null;
  #outside = null; // where that pointer left the pad, while it is away
  #shape = null;
  #lightInk = false;
  #view = { x: 0, y: 0, scale: 1 }; // the place in the drawing that is in the pad's middle, and how large it is shown

  // A stroke has its `pen`'s width and its `points`. `takes` says whether a pointer's event may begin one.
  constructor(canvas, strokes = [], { takes, onChange }) {
    Object.assign(this, { canvas, strokes });
    const draw = (event) => {
      if (event.pointerId !== this.#pointer || !this.#extend(event)) return;
      this.#paint();
      onChange();
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (this.#pointer !== null || event.button !== 0 || !takes(event)) return;
      canvas.setPointerCapture((this.#pointer = event.pointerId));
      this.#outside = [];
      draw(event);
    });
    canvas.addEventListener("pointermove", draw);
    canvas.addEventListener("lostpointercapture", ({ pointerId }) => {
      if (pointerId === this.#pointer) this.#pointer = null;
    });
    this.configure({ width: canvas.width, height: canvas.height, pen: 20 }, false);
  }

  // `shape` is `{ width, height, pen }`.
  configure(shape, lightInk) {
    if (shape === this.#shape && lightInk === this.#lightInk) return;
    [this.#shape, this.#lightInk] = [shape, lightInk];
    Object.assign(this.canvas, { width: shape.width, height: shape.height });
    this.#fit();
  }

  clear() {
    this.strokes = [];
    this.#pointer = null;
    this.#fit();
  }

  // The drawing as it is now.
  picture() {
    return { name: "drawing.png", url: this.canvas.toDataURL() };
  }

  // A stroke ends at the pad's edge, and another begins where the pointer comes back. Returns whether ink was added.
  #extend({ clientX, clientY }) {
    const [{ width, height, pen }, { x, y, scale }, box] = [this.#shape, this.#view, this.canvas.getBoundingClientRect()];
    const shares = [(clientX - box.left) / box.width - 0.5, (clientY - box.top) / box.height - 0.5];
    const within = (share, side) => (Math.sign(share) * Math.min(Math.abs(share) * side, (side - pen) / 2)) / scale;
    const point = [x + within(shares[0], width), y + within(shares[1], height)];
    const isInside = shares.every((share) => Math.abs(share) <= 0.5);
    const addsInk = isInside || !this.#outside;
    if (isInside && this.#outside) this.strokes.push({ pen: pen / scale, points: this.#outside });
    if (addsInk) this.strokes.at(-1).points.push(point);
    this.#outside = isInside ? null : [point];
    return addsInk;
  }

  // All the ink is always in view, so nothing hidden is ever read.
  #fit() {
    const points = this.strokes.flatMap(({ points }) => points);
    const [across, down] = [this.#shape.width, this.#shape.height].map((side, axis) => {
      const [low, high] = [Math.min, Math.max].map((most) => most(...points.map((point) => point[axis])));
      return { fits: -side / 2 <= low && high <= side / 2, middle: (low + high) / 2, scale: (FILL * side) / (high - low) };
    });
    this.#view = across.fits && down.fits
      ? { x: 0, y: 0, scale: 1 }
      : { x: across.middle, y: down.middle, scale: Math.min(1, across.scale, down.scale) };
    this.#paint();
  }

  #paint() {
    const [context, { width, height }, { x, y, scale }] = [this.canvas.getContext("2d"), this.#shape, this.#view];
    [context.strokeStyle, context.fillStyle] = this.#lightInk ? ["#fff", "#000"] : ["#111", "#fff"];
    context.lineCap = context.lineJoin = "round";
    context.resetTransform();
    context.fillRect(0, 0, width, height);
    context.setTransform(scale, 0, 0, scale, width / 2 - scale * x, height / 2 - scale * y);
    for (const { pen, points } of this.strokes) {
      context.lineWidth = pen;
      context.beginPath();
      context.moveTo(points[0][0] - 0.01, points[0][1]); // a line of no length would leave no dot
      for (const point of points) context.lineTo(...point);
      context.stroke();
    }
  }
}
