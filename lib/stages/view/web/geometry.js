// Boxes, as [x, y, z, l, w, h, yaw], and points, as a flat array of x, y, z.

const UNIT_CORNERS = [-0.5, 0.5].flatMap((z) => [
  [0.5, 0.5, z],
  [-0.5, 0.5, z],
  [-0.5, -0.5, z],
  [0.5, -0.5, z],
]);
const EDGE_ENDS = [0, 1, 1, 2, 2, 3, 3, 0, 4, 5, 5, 6, 6, 7, 7, 4, 0, 4, 1, 5, 2, 6, 3, 7];
const LEAST_SIDE = 0.01;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const inverse = (matrix) => new THREE.Matrix4().getInverse(matrix);
const centreOf = (box) => new THREE.Vector3(...box);
const topOf = (box) => new THREE.Vector3(box[0], box[1], box[2] + box[5] / 2);
const radiusOf = (box) => Math.hypot(box[3], box[4], box[5]) / 2;
const volumeOf = (box) => box[3] * box[4] * box[5];

function worldFromUnitCube([x, y, z, l, w, h, yaw]) {
  return new THREE.Matrix4()
    .makeRotationZ(yaw)
    .scale(new THREE.Vector3(l, w, h))
    .setPosition(x, y, z);
}

function cornersOf(box) {
  const matrix = worldFromUnitCube(box);
  return UNIT_CORNERS.map((corner) => new THREE.Vector3(...corner).applyMatrix4(matrix));
}

// The two ends of each of the twelve edges.
function edgeEnds(box) {
  const corners = cornersOf(box);
  return EDGE_ENDS.map((corner) => corners[corner].clone());
}

// The smallest box at this yaw around the points.
function boxAround(xyz, yaw) {
  const cos = Math.cos(yaw),
    sin = Math.sin(yaw),
    bounds = new THREE.Box3(),
    point = new THREE.Vector3();
  for (let i = 0; i < xyz.length; i += 3)
    bounds.expandByPoint(
      point.set(cos * xyz[i] + sin * xyz[i + 1], cos * xyz[i + 1] - sin * xyz[i], xyz[i + 2]),
    );
  const { x, y, z } = bounds.getCenter(point),
    sides = bounds.getSize(point).toArray();
  return [cos * x - sin * y, sin * x + cos * y, z, ...sides.map((side) => Math.max(side, LEAST_SIDE)), yaw];
}

const smallestOf = (boxes) => boxes.reduce((a, b) => (volumeOf(b) < volumeOf(a) ? b : a));

function bytesOf(base64) {
  const text = atob(base64),
    bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

// page_encode.c stores positions as steps from an origin.
const positionsOf = (base64, { origin, step }) =>
  Float32Array.from(new Uint16Array(bytesOf(base64).buffer), (steps, i) => origin[i % 3] + steps * step);
