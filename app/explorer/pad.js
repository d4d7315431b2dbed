// The drawing area: dark ink on white paper, by mouse, pen or finger.

export class Pad {
  #last = null;
  drawn = false;

  constructor(canvas, onChange) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    Object.assign(this.pen, { lineWidth: 20, lineCap: "round", strokeStyle: "#111", fillStyle: "#fff" });
    this.clear();

    const draw = (event) => {
      if (!event.isPrimary || !this.#last) return;
      const point = this.#point(event);
      this.pen.beginPath();
      this.pen.moveTo(...this.#last);
      this.pen.lineTo(point[0] + 0.01, point[1]); // a line of no length would leave no dot
      this.pen.stroke();
      this.#last = point;
      this.drawn = true;
      onChange();
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#last = this.#point(event);
      draw(event);
    });
    canvas.addEventListener("pointermove", draw);
    canvas.addEventListener("lostpointercapture", () => (this.#last = null));
  }

  #point(event) {
    const box = this.canvas.getBoundingClientRect();
    const scale = this.canvas.width / box.width;
    return [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
  }

  clear() {
    this.pen.fillRect(0, 0, this.canvas.width, this.canvas.height);
    this.drawn = false;
  }

  // Synchronous, unlike toBlob, so that drawings are sent in the order in which they were made.
  file() {
    const bytes = Uint8Array.from(atob(this.canvas.toDataURL().split(",")[1]), (c) => c.charCodeAt(0));
    return new File([bytes], "drawing.png", { type: "image/png" });
  }
}
