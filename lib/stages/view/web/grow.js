// Region growing: from a clicked point to the points of its object.

// A plane that holds this share of the points just beyond the reach is a floor, a wall or a table top.
const SURROUNDINGS_PER_REACH = 1.6;
const PLANE_SHARE = 0.2;
const PLANE_TRIALS = 150;
const MOST_PLANES = 3;
const MOST_PLANE_POINTS = 1500;

const evenly = (list, most) =>
  list.length <= most ? list : Array.from({ length: most }, (_, i) => list[Math.floor((i * list.length) / most)]);

// RANSAC, with a fixed sequence of samples so that a click always gives the same points.
function largePlanes(surroundings, thickness) {
  const planes = [];
  let rest = evenly(surroundings, MOST_PLANE_POINTS),
    random = 1;
  const least = Math.max(PLANE_SHARE * rest.length, 10),
    any = () => rest[(random = (random * 48271) % 2147483647) % rest.length];
  while (planes.length < MOST_PLANES && rest.length >= least) {
    let best = { others: rest };
    for (let trial = 0; trial < PLANE_TRIALS; trial++) {
      const plane = new THREE.Plane().setFromCoplanarPoints(any(), any(), any()),
        others = rest.filter((point) => Math.abs(plane.distanceToPoint(point)) > thickness);
      if (plane.normal.lengthSq() > 0.5 && others.length < best.others.length) best = { plane, others };
    }
    if (rest.length - best.others.length < least) break;
    planes.push(best.plane);
    rest = best.others;
  }
  return planes;
}

// The points in cells of this size that touch the seed's, directly or through others.
function connected(points, seed, cell) {
  const cells = new Map(),
    side = 1024,
    steps = (point, axis) => Math.round((point[axis] - seed[axis]) / cell);
  for (const point of points) {
    const key = steps(point, 'x') + side * (steps(point, 'y') + side * steps(point, 'z'));
    if (!cells.has(key)) cells.set(key, []);
    cells.get(key).push(point);
  }
  const around = [-1, 0, 1].flatMap((x) => [-1, 0, 1].flatMap((y) => [-1, 0, 1].map((z) => x + side * (y + side * z)))),
    reached = new Set([0]);
  for (const key of reached) for (const step of around) if (cells.has(key + step)) reached.add(key + step);
  return [...reached].flatMap((key) => cells.get(key));
}

// The points within `reach` of point number `clicked` that are connected to it other than through a large plane.
// A plane that the click itself is on stays, as for a picture on a wall. `spacing` is that of the points.
function growRegion(xyz, clicked, reach, spacing) {
  const seed = new THREE.Vector3().fromArray(xyz, 3 * clicked),
    point = new THREE.Vector3(),
    [near, surroundings] = [[], []];
  for (let i = 0; i < xyz.length; i += 3) {
    const distance = point.fromArray(xyz, i).distanceTo(seed);
    if (distance < SURROUNDINGS_PER_REACH * reach) (distance < reach ? near : surroundings).push(point.clone());
  }
  const thickness = clamp(spacing / 2, 0.015, 0.03),
    isOff = (plane, at) => Math.abs(plane.distanceToPoint(at)) > thickness,
    planes = largePlanes(surroundings, thickness).filter((plane) => isOff(plane, seed));
  // What lies beyond a plane, as under a table top, goes with it.
  const isOwn = (at) =>
    planes.every((plane) => isOff(plane, at) && plane.distanceToPoint(at) * plane.distanceToPoint(seed) > 0);
  return connected(near.filter(isOwn), seed, Math.max(spacing, 0.015)).flatMap((at) => at.toArray());
}

// The box of least volume, among yaws three degrees apart.
function fittedBox(xyz) {
  const yaws = Array.from({ length: 30 }, (_, i) => THREE.Math.degToRad(3 * i - 45));
  return smallestOf(yaws.map((yaw) => boxAround(xyz, yaw)));
}
