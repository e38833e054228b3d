// The 3D view: points, outlined boxes and their tags. It knows nothing of files, classes or scores.

const FIELD_OF_VIEW = 40;
const CLICK_PIXELS = 4;
const DASH_METRES = 0.04;
const MOST_TAGS = 80;
const UNIT_CORNERS = [-0.5, 0.5].flatMap((z) => [
  [0.5, 0.5, z],
  [-0.5, 0.5, z],
  [-0.5, -0.5, z],
  [0.5, -0.5, z],
]);
const EDGE_ENDS = [0, 1, 1, 2, 2, 3, 3, 0, 4, 5, 5, 6, 6, 7, 7, 4, 0, 4, 1, 5, 2, 6, 3, 7];

// A room is cut low on the viewer's side and just under the ceiling on the other, as picture.c cuts it.
const POINT_SHADERS = {
  vertexShader: `
    attribute vec3 rgb;
    uniform float pixelSize, ground;
    uniform vec2 centre, away;
    uniform bool cut;
    varying vec3 colour;
    void main() {
      vec4 world = modelMatrix * vec4(position, 1.0);
      bool hidden = cut && world.z - ground > clamp(2.2 + dot(world.xy - centre, away), 1.0, 2.2);
      gl_Position = hidden ? vec4(2.0, 2.0, 2.0, 1.0) : projectionMatrix * viewMatrix * world;
      gl_PointSize = clamp(pixelSize / gl_Position.w, 1.0, 24.0);
      colour = rgb;
    }`,
  fragmentShader: 'varying vec3 colour; void main() { gl_FragColor = vec4(colour, 1.0); }',
};

function worldFromUnitCube([x, y, z, l, w, h, yaw]) {
  return new THREE.Matrix4()
    .makeRotationZ(yaw)
    .scale(new THREE.Vector3(l, w, h))
    .setPosition(x, y, z);
}

// The two ends of each of the twelve edges.
function edgeEnds(box) {
  const matrix = worldFromUnitCube(box);
  return EDGE_ENDS.map((corner) => new THREE.Vector3(...UNIT_CORNERS[corner]).applyMatrix4(matrix));
}

function bytesOf(base64) {
  const text = atob(base64),
    bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

class Space {
  // Throws where there is no WebGL. `onPick` gets the clicked shape's `item`, or null.
  constructor(element, tagLayer, onPick) {
    this.renderer = new THREE.WebGLRenderer({ antialias: true, alpha: true });
    Object.assign(this, { element, tagLayer, onPick, shapes: [], tags: [], cut: true });
    this.world = new THREE.Scene();
    this.cloud = new THREE.Points(
      new THREE.BufferGeometry(),
      new THREE.ShaderMaterial({
        ...POINT_SHADERS,
        uniforms: Object.fromEntries(
          ['pixelSize', 'ground', 'centre', 'away', 'cut'].map((name) => [name, { value: 0 }]),
        ),
      }),
    );
    this.lines = new THREE.Group();
    this.materials = new Map();
    this.world.add(this.cloud, this.lines);
    this.camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW, 1, 0.05, 500);
    this.camera.up.set(0, 0, 1);

    const canvas = this.renderer.domElement;
    element.prepend(canvas);
    this.controls = Object.assign(new THREE.OrbitControls(this.camera, canvas), {
      enableKeys: false,
      screenSpacePanning: true,
    });
    this.controls.addEventListener('change', () => this.redraw());
    canvas.addEventListener('pointerdown', (event) => {
      this.pressed = event;
    });
    canvas.addEventListener('click', (event) => {
      if (Math.hypot(event.x - this.pressed.x, event.y - this.pressed.y) < CLICK_PIXELS)
        onPick(this.pick(event));
    });
    new ResizeObserver(() => this.redraw()).observe(element);
  }

  showPoints({ xyz, rgb, origin, step }, overview) {
    this.cloud.geometry.dispose();
    this.cloud.geometry = new THREE.BufferGeometry()
      .setAttribute('position', new THREE.BufferAttribute(new Uint16Array(bytesOf(xyz).buffer), 3))
      .setAttribute('rgb', new THREE.BufferAttribute(bytesOf(rgb), 3, true));
    this.cloud.position.fromArray(origin);
    this.cloud.scale.setScalar(step);
    this.overview = overview;
    this.resetView();
  }

  // Each shape is {box, colour, width, dashed, tag, item}, those of one width being all dashed or none.
  // Earlier ones get their tags first. Lines lie over the points.
  showBoxes(shapes) {
    this.shapes = shapes;
    for (const old of [...this.lines.children]) {
      old.geometry.dispose();
      this.lines.remove(old);
    }
    for (const width of new Set(shapes.map((shape) => shape.width))) {
      const group = shapes.filter((shape) => shape.width === width).reverse();
      const geometry = new THREE.LineSegmentsGeometry()
        .setPositions(group.flatMap((shape) => edgeEnds(shape.box).flatMap((end) => end.toArray())))
        .setColors(
          group.flatMap((shape) =>
            Array(EDGE_ENDS.length).fill(new THREE.Color(shape.colour).toArray()).flat(),
          ),
        );
      if (!this.materials.has(width)) {
        this.materials.set(
          width,
          new THREE.LineMaterial({
            linewidth: width,
            vertexColors: THREE.VertexColors,
            depthTest: false,
            defines: group[0].dashed ? { USE_DASH: '' } : {},
            dashSize: DASH_METRES,
            gapSize: DASH_METRES,
          }),
        );
      }
      const lines = new THREE.LineSegments2(geometry, this.materials.get(width)).computeLineDistances();
      this.lines.add(
        Object.assign(lines, { renderOrder: group[0].dashed ? Infinity : width, frustumCulled: false }),
      );
    }
    this.tags = shapes
      .filter((shape) => shape.tag)
      .slice(0, MOST_TAGS)
      .map(({ box, colour, tag, item }) => ({
        top: new THREE.Vector3(box[0], box[1], box[2] + box[5] / 2),
        node: html(
          'div',
          { class: 'tag', style: `background: ${colour}`, onclick: () => this.onPick(item) },
          tag,
        ),
      }));
    this.tagLayer.replaceChildren(...this.tags.map((tag) => tag.node));
    for (const tag of this.tags)
      Object.assign(tag, { width: tag.node.offsetWidth, height: tag.node.offsetHeight });
    this.redraw();
  }

  look(eye, target, fieldOfView) {
    this.camera.position.copy(eye);
    this.camera.fov = fieldOfView;
    this.controls.target.copy(target);
    this.controls.update();
    this.redraw();
  }

  resetView() {
    const target = new THREE.Vector3(...this.overview.target);
    const narrowness = Math.max(1, (1.25 * this.element.clientHeight) / this.element.clientWidth);
    this.look(
      target.clone().lerp(new THREE.Vector3(...this.overview.eye), narrowness),
      target,
      FIELD_OF_VIEW,
    );
  }

  lookFromFrame(frame) {
    const worldFromCam = new THREE.Matrix4().getInverse(new THREE.Matrix4().set(...frame.camFromWorld));
    const ahead = (metres) => new THREE.Vector3(0, 0, metres).applyMatrix4(worldFromCam);
    const halfHeight = Math.max(frame.height / frame.fy, frame.width / frame.fx / this.camera.aspect) / 2;
    this.look(ahead(0), ahead(2), THREE.Math.radToDeg(2 * Math.atan(halfHeight)));
  }

  // The smallest box under the pointer, so that things on furniture can be reached.
  pick(event) {
    const caster = new THREE.Raycaster(),
      { clientWidth, clientHeight } = this.element;
    caster.setFromCamera(
      { x: (2 * event.offsetX) / clientWidth - 1, y: 1 - (2 * event.offsetY) / clientHeight },
      this.camera,
    );
    const cube = new THREE.Box3().setFromArray(UNIT_CORNERS.flat());
    const size = ({ box }) => box[3] + box[4] + box[5];
    const under = this.shapes.filter(
      ({ box, item }) =>
        item &&
        caster.ray
          .clone()
          .applyMatrix4(new THREE.Matrix4().getInverse(worldFromUnitCube(box)))
          .intersectsBox(cube),
    );
    const tagged = under.filter((shape) => shape.tag);
    return (tagged.length > 0 ? tagged : under).sort((a, b) => size(a) - size(b))[0]?.item ?? null;
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      this.draw();
    });
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.element,
      { camera, overview } = this;
    if (this.size !== `${width} ${height} ${devicePixelRatio}`) {
      this.size = `${width} ${height} ${devicePixelRatio}`;
      this.renderer.setPixelRatio(devicePixelRatio);
      this.renderer.setSize(width, height);
    }
    camera.aspect = width / height;
    camera.updateProjectionMatrix();
    const uniforms = this.cloud.material.uniforms;
    uniforms.pixelSize.value =
      (overview.pointSize * camera.projectionMatrix.elements[5] * height * devicePixelRatio) / 2;
    uniforms.ground.value = overview.floor;
    uniforms.centre.value = new THREE.Vector2(...overview.target);
    uniforms.away.value = uniforms.centre.value.clone().sub(camera.position).normalize();
    uniforms.cut.value = this.cut && overview.isRoom && camera.position.z - overview.floor > 2.2;
    for (const material of this.materials.values()) material.resolution.set(width, height);
    this.renderer.render(this.world, camera);
    this.placeTags(width, height);
  }

  // A tag that would cover an earlier one is hidden.
  placeTags(width, height) {
    const placed = [];
    for (const tag of this.tags) {
      const at = tag.top.clone().project(this.camera);
      tag.x = Math.round(((1 + at.x) * width - tag.width) / 2);
      tag.y = Math.round(((1 - at.y) * height) / 2 - tag.height);
      const covers = (other) =>
        tag.x < other.x + other.width &&
        other.x < tag.x + tag.width &&
        Math.abs(tag.y - other.y) < tag.height;
      tag.node.hidden = Math.abs(at.z) > 1 || placed.some(covers);
      tag.node.style.transform = `translate(${tag.x}px, ${tag.y}px)`;
      if (!tag.node.hidden) placed.push(tag);
    }
  }
}
