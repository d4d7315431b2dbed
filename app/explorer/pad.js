// The drawing area, for a mouse, a pen or a finger.

const SQUARE = { width: 320, height: 320, pen: 20 };
const WIDE = { width: 800, height: 240, pen: 9 };
const FILL = 0.85; // of the pad's width, for a drawing that is shrunk to fit

export class Pad {
  strokes = []; // each a list of points, in heights of the pad
  #pointer = null;
  #lightInk = false;

  constructor(canvas, onChange) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.configure({});

    const draw = (event) => {
      if (event.pointerId !== this.#pointer) return;
      const { left, top, height } = canvas.getBoundingClientRect();
      this.strokes.at(-1).push([(event.clientX - left) / height, (event.clientY - top) / height]);
      this.#paint();
      onChange();
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (this.#pointer !== null || event.button !== 0) return;
      canvas.setPointerCapture((this.#pointer = event.pointerId));
      this.strokes.push([]);
      draw(event);
    });
    canvas.addEventListener("pointermove", draw);
    canvas.addEventListener("lostpointercapture", ({ pointerId }) => {
      if (pointerId === this.#pointer) this.#pointer = null;
    });
  }

  // The drawing stays, in the new shape and colours.
  configure({ wide = false, lightInk = false }) {
    const { width, height, pen } = wide ? WIDE : SQUARE;
    if (width < this.canvas.width) this.#fit(width / height);
    Object.assign(this.canvas, { width, height });
    Object.assign(this.pen, { lineWidth: pen, lineCap: "round", lineJoin: "round" });
    this.#lightInk = lightInk;
    this.#paint();
  }

  clear() {
    this.strokes = [];
    this.#pointer = null;
    this.#paint();
  }

  // A drawing that reaches past a narrower pad moves to its middle, and shrinks if it must.
  #fit(width) {
    const xs = this.strokes.flat().map(([x]) => x);
    const [left, right] = [Math.min(...xs), Math.max(...xs)];
    if (right <= width) return;
    const scale = Math.min(1, (FILL * width) / (right - left));
    this.strokes = this.strokes.map((stroke) =>
      stroke.map(([x, y]) => [width / 2 + scale * (x - (left + right) / 2), 0.5 + scale * (y - 0.5)]));
  }

  #paint() {
    const { pen, canvas: { width, height } } = this;
    [pen.strokeStyle, pen.fillStyle] = this.#lightInk ? ["#fff", "#000"] : ["#111", "#fff"];
    pen.fillRect(0, 0, width, height);
    for (const stroke of this.strokes) {
      pen.beginPath();
      pen.moveTo(stroke[0][0] * height - 0.01, stroke[0][1] * height); // a line of no length would leave no dot
      for (const [x, y] of stroke) pen.lineTo(x * height, y * height);
      pen.stroke();
    }
  }

  // The drawing as it is now.
  picture() {
    return { name: "drawing.png", url: this.canvas.toDataURL() };
  }
}
