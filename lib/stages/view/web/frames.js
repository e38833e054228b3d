// A colour frame with boxes drawn over it.

const NEAREST_METRES = 0.02;

const jpegOf = (frame) => `data:image/jpeg;base64,${frame.jpeg}`;

const camFromWorld = (frame) => new THREE.Matrix4().set(...frame.camFromWorld);

// The two ends, in pixels, of the part of each edge that lies in front of the camera.
function projectedEdges(frame, box) {
  const ends = edgeEnds(box).map((end) => end.applyMatrix4(camFromWorld(frame)));
  const project = (from, to) => {
    const at =
      from.z < NEAREST_METRES ? from.clone().lerp(to, (NEAREST_METRES - from.z) / (to.z - from.z)) : from;
    return [(frame.fx * at.x) / at.z + frame.cx + 0.5, (frame.fy * at.y) / at.z + frame.cy + 0.5];
  };
  const edges = [];
  for (let i = 0; i < ends.length; i += 2) {
    if (Math.max(ends[i].z, ends[i + 1].z) >= NEAREST_METRES)
      edges.push([project(ends[i], ends[i + 1]), project(ends[i + 1], ends[i])]);
  }
  return edges;
}

function projectedBox(frame, { box, colour, width, dashed }) {
  const stroke = { stroke: colour, 'stroke-width': width / 2, 'stroke-dasharray': dashed ? 4 : 0 };
  return projectedEdges(frame, box).map(([[x1, y1], [x2, y2]]) => svg('line', { x1, y1, x2, y2, ...stroke }));
}

// A tag that would cover one of those already in `placed` is left out.
function taggedRectangle(frame, { box: [x0, y0, x1, y1], colour, width, tag }, placed) {
  const size = frame.width / 30,
    length = 0.6 * size * tag.length;
  const at = {
    x: Math.max(0, Math.min(x0 + size / 4, frame.width - length)),
    y: Math.max(y0 - size / 3, size),
    length,
  };
  const covers = (other) =>
    at.x < other.x + other.length && other.x < at.x + length && Math.abs(at.y - other.y) < size;
  const free = !placed.some(covers);
  if (free) placed.push(at);
  return [
    svg('rect', { x: x0, y: y0, width: x1 - x0, height: y1 - y0, stroke: colour, 'stroke-width': width }),
    free && svg('text', { x: at.x, y: at.y, fill: '#fff', 'font-size': size }, tag),
  ];
}

// Both lists hold {box, colour, width}; rectangles also have a tag. `crop` is x, y, width and height.
function framePicture(frame, rectangles, boxes, crop = [0, 0, frame.width, frame.height]) {
  const placed = [];
  return svg(
    'svg',
    { viewBox: crop.join(' '), role: 'img' },
    svg('image', {
      href: jpegOf(frame),
      width: frame.width,
      height: frame.height,
      preserveAspectRatio: 'none',
    }),
    boxes.map((shape) => projectedBox(frame, shape)),
    rectangles.map((shape) => taggedRectangle(frame, shape, placed)),
  );
}

// How well the frame shows the box: nearer the image's centre and nearer the camera is better; 0 if out of view.
function prominence(frame, box) {
  const at = centreOf(box).applyMatrix4(camFromWorld(frame));
  const off =
    Math.max(Math.abs((frame.fx * at.x) / frame.width), Math.abs((frame.fy * at.y) / frame.height)) / at.z;
  return at.z > 0 && off < 0.5 ? (0.5 - off) / (1 + at.z) : 0;
}
