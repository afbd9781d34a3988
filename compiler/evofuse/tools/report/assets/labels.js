/** Finds places for labels at which none covers another, and none leaves the picture. */
class LabelPlaces {
  constructor(width, height) {
    Object.assign(this, { width, height, taken: [] });
  }

  /** The first of the `centres` with room for a label of this size, or undefined. */
  take(centres, width, height) {
    const isInside = ([x, y]) => Math.min(x, this.width - x) >= width / 2 && Math.min(y, this.height - y) >= height / 2;
    const isFree = ([x, y]) =>
      this.taken.every((other) => 2 * Math.abs(x - other.x) >= width + other.width || 2 * Math.abs(y - other.y) >= height + other.height);
    const centre = centres.find((own) => isInside(own) && isFree(own));
    if (centre) this.block(centre, width, height);
    return centre;
  }

  block([x, y], width, height) {
    this.taken.push({ x, y, width, height });
  }
}
