// Handles over the 3D view that move, turn and resize a box.

const SIDE_NAMES = ['length', 'width', 'height'];
const UP = new THREE.Vector3(0, 0, 1);
// A direction that takes fewer pixels a metre points at the camera, and would follow the pointer wildly.
const LEAST_PIXELS_PER_METRE = 30;

const axesOf = (box) => [
  new THREE.Vector3(Math.cos(box[6]), Math.sin(box[6]), 0),
  new THREE.Vector3(-Math.sin(box[6]), Math.cos(box[6]), 0),
  UP.clone(),
];
const shifted = (box, shift) => [...centreOf(box).add(shift).toArray(), ...box.slice(3)];

class Handles {
  // Both callbacks get the new box: the first while it is dragged, the second when it is let go.
  constructor(space, layer, onDrag, onDrop) {
    Object.assign(this, { space, layer, onDrag, onDrop, box: null });
    const faces = [0, 1, 2].flatMap((axis) => [1, -1].map((sign) => this.faceHandle(axis, sign)));
    this.handles = [...faces, this.moveHandle(), this.liftHandle(), this.turnHandle()];
    for (const handle of this.handles) {
      const { title, kind, sign = '' } = handle;
      handle.node = html('div', { class: `handle ${kind}`, title }, sign);
      handle.node.onpointerdown = (event) => this.grab(handle, event);
      layer.append(handle.node);
    }
    space.afterDrawing = () => this.place();
  }

  // Each handle has `at(box)`, its place, and `drag(box, from, to)`, the box after a drag between two events.
  faceHandle(axis, sign) {
    const outwards = (box) => axesOf(box)[axis].multiplyScalar(sign),
      at = (box) => centreOf(box).addScaledVector(outwards(box), box[3 + axis] / 2);
    const drag = (box, from, to) => {
      const growth = Math.max(this.along(at(box), outwards(box), from, to), LEAST_SIDE - box[3 + axis]),
        result = shifted(box, outwards(box).multiplyScalar(growth / 2));
      result[3 + axis] += growth;
      return result;
    };
    return { kind: `face ${SIDE_NAMES[axis]}`, title: `Change the ${SIDE_NAMES[axis]}`, at, drag };
  }

  // These two stand above the box, where they cover no other handle.
  moveHandle() {
    const drag = (box, from, to) => {
      const right = new THREE.Vector3().setFromMatrixColumn(this.space.camera.matrixWorld, 0),
        [across, away] = [right, UP.clone().cross(right)].map((direction) =>
          direction.clone().multiplyScalar(this.along(topOf(box), direction, from, to)),
        );
      return shifted(box, across.add(away));
    };
    return { kind: 'move', title: 'Move', sign: '✥', at: topOf, drag };
  }

  liftHandle() {
    const drag = (box, from, to) =>
      shifted(box, UP.clone().multiplyScalar(this.along(topOf(box), UP, from, to)));
    return { kind: 'lift', title: 'Raise or lower', sign: '↕', at: topOf, drag };
  }

  // At the lower corner that was nearest the camera when the handles appeared.
  turnHandle() {
    const at = (box) => cornersOf(box)[this.nearCorner];
    const drag = (box, from, to) => {
      const [a, b] = [from, to].map((event) => this.onLevel(at(box).z, event)?.sub(centreOf(box)));
      if (!a || !b) return box;
      const yaw = box[6] + Math.atan2(b.y, b.x) - Math.atan2(a.y, a.x);
      return [...box.slice(0, 6), Math.atan2(Math.sin(yaw), Math.cos(yaw))];
    };
    return { kind: 'turn', title: 'Turn', sign: '↻', at, drag };
  }

  // How many metres the drag goes in this direction from the point.
  along(point, direction, from, to) {
    const step = 0.01,
      [start, end] = [0, step].map((metres) =>
        this.space.project(point.clone().addScaledVector(direction, metres)),
      );
    if (!start || !end) return 0;
    const perMetre = end.sub(start).divideScalar(step),
      dragged = new THREE.Vector2(to.clientX - from.clientX, to.clientY - from.clientY);
    return dragged.dot(perMetre) / Math.max(perMetre.lengthSq(), LEAST_PIXELS_PER_METRE ** 2);
  }

  // Where the pointer is on the horizontal plane at this height; null if it is above the horizon.
  onLevel(z, event) {
    return this.space.rayOf(event).intersectPlane(new THREE.Plane(UP, -z), new THREE.Vector3());
  }

  grab(handle, from) {
    const { box } = this,
      { node } = handle;
    node.setPointerCapture(from.pointerId);
    node.onpointermove = (to) => {
      if (!this.box) return;
      this.box = handle.drag(box, from, to);
      this.onDrag(this.box);
    };
    node.onlostpointercapture = () => {
      node.onpointermove = null;
      if (this.box && this.box !== box) this.onDrop(this.box);
    };
  }

  // null hides them.
  show(box) {
    if (box && !this.box) {
      const distances = cornersOf(box)
        .slice(0, 4)
        .map((corner) => corner.distanceTo(this.space.camera.position));
      this.nearCorner = distances.indexOf(Math.min(...distances));
    }
    this.box = box;
    this.place();
  }

  place() {
    for (const { node, at } of this.handles) {
      const pixel = this.box && this.space.project(at(this.box));
      node.hidden = !pixel;
      if (pixel) node.style.transform = `translate(${pixel.x}px, ${pixel.y}px)`;
    }
  }
}
