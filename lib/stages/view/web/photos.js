// Which frames show an object, and pictures of it cut from them.

const MOST_VIEWS = 6;
const MOST_TRIED_FRAMES = 16;
const OCCLUSION_POINTS = 30000;
const PICTURE_ASPECT = 4 / 3;

const eyeOf = (frame) => new THREE.Vector3().applyMatrix4(inverse(camFromWorld(frame)));

// Whether more of the scene's points lie before the middle of the box than at it.
function isOccluded(frame, box) {
  const { xyz } = state.scene,
    eye = eyeOf(frame),
    axis = centreOf(box).sub(eye),
    distance = axis.length(),
    radius = Math.max(radiusOf(box), 0.1),
    cosine = distance / Math.hypot(distance, 0.6 * radius),
    point = new THREE.Vector3();
  let balance = 0;
  axis.normalize();
  for (let i = 0; i < xyz.length; i += 3 * Math.ceil(xyz.length / 3 / OCCLUSION_POINTS)) {
    const depth = point.fromArray(xyz, i).sub(eye).dot(axis);
    if (depth < cosine * point.length() || depth > distance + radius) continue;
    // Nearer points cover more of the image.
    balance += (depth < distance - radius ? 1 : -1) * (distance / depth) ** 2;
  }
  return balance > 0;
}

// The page's frames that show the item, best first: those that it was found in, then others that look its way.
const framesByBox = new WeakMap();
function framesOf({ box, parts }) {
  if (!framesByBox.has(box)) {
    const { frames } = state.scene,
      sources = parts
        .flatMap((found) => found.views)
        .flatMap((view) => frames.filter((f) => f.index === view.frame));
    const others = frames
      .map((frame) => [prominence(frame, box), frame])
      .filter(([score]) => score > 0)
      .sort(([a], [b]) => b - a)
      .slice(0, MOST_TRIED_FRAMES)
      .map(([, frame]) => frame)
      .filter((frame) => frames.length === 1 || !isOccluded(frame, box));
    framesByBox.set(box, [...new Set([...sources, ...others])].slice(0, MOST_VIEWS));
  }
  return framesByBox.get(box);
}

// The part of the frame around the box, as x, y, width and height.
function cropAround(frame, box, aspect, margin) {
  const ends = projectedEdges(frame, box).flat(),
    range = (axis, size) =>
      [Math.min, Math.max].map((end) => clamp(end(...ends.map((at) => at[axis])), 0, size)),
    [x0, x1] = range(0, frame.width),
    [y0, y1] = range(1, frame.height),
    wanted = Math.max(margin * (x1 - x0), margin * aspect * (y1 - y0), frame.width / 5),
    width = Math.min(wanted, frame.width),
    height = Math.min(wanted / aspect, frame.height);
  return [
    clamp((x0 + x1 - width) / 2, 0, frame.width - width),
    clamp((y0 + y1 - height) / 2, 0, frame.height - height),
    width,
    height,
  ];
}

function thumbnail(frame, box) {
  return fill(
    framePicture(frame, [], [], cropAround(frame, box, 1, 1.1)),
    { preserveAspectRatio: 'xMidYMid slice' },
    [],
  );
}

// With the box drawn in. `box` may be a dragged one, while the crop stays the item's.
function closeUp(frame, item, box = item.box) {
  const outline = { box, colour: colourOfName(item.name), width: 4 };
  return framePicture(frame, [], [outline], cropAround(frame, item.box, PICTURE_ASPECT, 1.5));
}

// Without any frame, its initial.
function photoOf(item) {
  const jpeg = item.parts.length === 1 && item.parts[0].photo;
  if (jpeg) return html('img', { src: jpegOf({ jpeg }), alt: '' });
  const [frame] = framesOf(item);
  return frame
    ? thumbnail(frame, item.box)
    : html('i', { style: `background: ${colourOfName(item.name)}` }, [...item.name][0] ?? '');
}
