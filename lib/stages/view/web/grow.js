// Region growing: from a clicked point to the points of its object.

// A plane that holds this share of the points just beyond the reach is a floor, a wall or a table top.
const SURROUNDINGS_PER_REACH = 1.6;
const PLANE_SHARE = 0.12;
const PLANE_TRIALS = 150;
const MOST_PLANES = 3;
const MOST_PLANE_POINTS = 1000;
const SAME_POINT_METRES = 0.04;
// Denser points are thinned, to bound the work of a click.
const MOST_GROWN_POINTS = 12000;

const evenly = (list, most) =>
  list.length <= most
    ? list
    : Array.from({ length: most }, (_, i) => list[Math.floor((i * list.length) / most)]);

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

// Gives a function that lists those of the points that lie within `radius` of a place.
function neighbourFinder(points, radius) {
  const cells = new Map(),
    side = 4096,
    keyOf = ({ x, y, z }) =>
      Math.floor(x / radius) + side * (Math.floor(y / radius) + side * Math.floor(z / radius)),
    around = [-1, 0, 1].flatMap((x) =>
      [-1, 0, 1].flatMap((y) => [-1, 0, 1].map((z) => x + side * (y + side * z))),
    );
  for (const point of points) {
    if (!cells.has(keyOf(point))) cells.set(keyOf(point), []);
    cells.get(keyOf(point)).push(point);
  }
  return (at) => {
    const key = keyOf(at),
      found = [];
    for (const step of around)
      for (const point of cells.get(key + step) ?? []) if (point.distanceTo(at) < radius) found.push(point);
    return found;
  };
}

function pointsWithin(xyz, centre, radius) {
  const points = [],
    point = new THREE.Vector3();
  for (let i = 0; i < xyz.length; i += 3)
    if (point.fromArray(xyz, i).distanceTo(centre) < radius) points.push(point.clone());
  return points;
}

// The points within `reach` of the seed that are connected to it, other than through a large plane or through the
// points of `others`, the known objects. A plane or an object that the seed itself is on does not count, as for a
// picture on a wall. `spacing` is that of the points.
function growRegion(xyz, seed, reach, spacing, others) {
  const around = pointsWithin(xyz, seed, SURROUNDINGS_PER_REACH * reach),
    isNear = (at) => at.distanceTo(seed) < reach,
    near = around.filter(isNear),
    thickness = clamp(spacing / 2, 0.015, 0.04),
    step = Math.max(spacing * Math.sqrt(Math.max(1, near.length / MOST_GROWN_POINTS)), 0.02),
    isOff = (plane, at) => Math.abs(plane.distanceToPoint(at)) > thickness,
    planes = largePlanes(
      around.filter((at) => !isNear(at)),
      thickness,
    ).filter((plane) => isOff(plane, seed)),
    known = others.filter((own) => pointsWithin(own, seed, SAME_POINT_METRES).length === 0),
    knownNear = neighbourFinder(
      known.flatMap((own) => pointsWithin(own, seed, reach + SAME_POINT_METRES)),
      SAME_POINT_METRES,
    );
  // What lies beyond a plane, as under a table top, goes with it.
  const isFree = (at) =>
    planes.every(
      (plane) => isOff(plane, at) && plane.distanceToPoint(at) * plane.distanceToPoint(seed) > 0,
    ) && knownNear(at).length === 0;
  const neighbours = neighbourFinder(evenly(near, MOST_GROWN_POINTS).filter(isFree), step),
    reached = new Set([seed]);
  for (const point of reached) for (const next of neighbours(point)) reached.add(next);
  return [...reached].flatMap((at) => at.toArray());
}

// The box of least volume, among yaws three degrees apart.
function fittedBox(xyz) {
  const yaws = Array.from({ length: 30 }, (_, i) => THREE.Math.degToRad(3 * i - 45));
  return smallestOf(yaws.map((yaw) => boxAround(xyz, yaw)));
}
