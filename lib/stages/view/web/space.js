// The 3D view: its camera, its tags and clicks in it. It knows nothing of files, classes or scores.

const FIELD_OF_VIEW = 40;
const CLICK_PIXELS = 4;
const MOST_TAGS = 80;
const FITTED_POINTS = 4000;
const STRAY_SHARE = 0.004;
const FILLED_SHARE = 0.86;
const FLIGHT_MS = matchMedia('(prefers-reduced-motion: reduce)').matches ? 0 : 550;

class Space {
  // Throws where there is no WebGL. `onClick` gets the `item` of the shape under the pointer, or null, and the event.
  constructor(element, tagLayer, onClick) {
    this.renderer = new THREE.WebGLRenderer({ antialias: true, alpha: true });
    Object.assign(this, {
      element,
      tagLayer,
      onClick,
      shapes: [],
      tags: [],
      afterDrawing() {},
      onHover() {},
    });
    this.world = new THREE.Scene();
    this.cloud = new Cloud(this.world);
    this.outlines = new Outlines(this.world);
    this.highlights = new Outlines(this.world);
    this.camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW, 1, 0.05, 500);
    this.camera.up.set(0, 0, 1);

    const canvas = this.renderer.domElement;
    element.prepend(canvas);
    this.controls = Object.assign(new THREE.OrbitControls(this.camera, canvas), {
      enableKeys: false,
      screenSpacePanning: true,
    });
    this.controls.addEventListener('change', () => this.redraw());
    this.controls.addEventListener('start', () => {
      this.flight = null;
    });
    canvas.addEventListener('pointerdown', (event) => {
      this.pressed = event;
      document.activeElement.blur();
    });
    canvas.addEventListener('click', (event) => {
      if (Math.hypot(event.x - this.pressed.x, event.y - this.pressed.y) < CLICK_PIXELS)
        onClick(this.pick(event), event);
    });
    canvas.addEventListener('pointermove', (event) => event.buttons === 0 && this.onHover(this.pick(event)));
    canvas.addEventListener('pointerleave', () => this.onHover(null));
    new ResizeObserver(() => this.redraw()).observe(element);
  }

  showPoints(xyz, rgb, overview) {
    this.cloud.show(xyz, rgb, overview);
    this.overview = overview;
    this.resetView(0);
  }

  // Each shape is one of Outlines', with a `tag` and an `item`. Earlier ones get their tags first.
  showBoxes(shapes) {
    this.shapes = shapes;
    this.outlines.show(shapes.filter((shape) => shape.width));
    this.tags = shapes
      .filter((shape) => shape.tag)
      .slice(0, MOST_TAGS)
      .map(({ box, colour, tag, item }) => ({
        top: topOf(box),
        node: html(
          'div',
          {
            class: 'tag',
            style: `--colour: ${colour}`,
            onclick: (event) => this.onClick(item, event),
            onpointerenter: () => this.onHover(item),
            onpointerleave: () => this.onHover(null),
          },
          tag,
        ),
      }));
    this.tagLayer.replaceChildren(...this.tags.map((tag) => tag.node));
    for (const tag of this.tags)
      Object.assign(tag, { width: tag.node.offsetWidth, height: tag.node.offsetHeight });
    this.redraw();
  }

  // A few boxes that change often, and the box outside which the points are dimmed, or null.
  highlight(shapes, focus) {
    this.highlights.show(shapes);
    this.cloud.focus = focus;
    this.redraw();
  }

  look(eye, target, fieldOfView = FIELD_OF_VIEW, duration = FLIGHT_MS) {
    const { position, fov } = this.camera;
    this.flight = {
      from: { eye: position.clone(), target: this.controls.target.clone(), fieldOfView: fov },
      to: { eye, target, fieldOfView },
      start: performance.now(),
      duration,
    };
    this.fly();
  }

  fly() {
    const { from, to, start, duration } = this.flight,
      share = duration ? THREE.Math.smoothstep(performance.now(), start, start + duration) : 1;
    this.camera.position.lerpVectors(from.eye, to.eye, share);
    this.camera.fov = THREE.Math.lerp(from.fieldOfView, to.fieldOfView, share);
    this.controls.target.lerpVectors(from.target, to.target, share);
    this.controls.update();
    if (share === 1) this.flight = null;
    this.redraw();
  }

  // From the overview's direction, and as near as shows all but stray points.
  resetView(duration = FLIGHT_MS) {
    const { xyz } = this.cloud,
      [eye, target] = [this.overview.eye, this.overview.target].map((at) => new THREE.Vector3(...at)),
      worldFromView = new THREE.Matrix4().lookAt(eye, target, this.camera.up).setPosition(target),
      viewFromWorld = inverse(worldFromView),
      slope = FILLED_SHARE * Math.tan(THREE.Math.degToRad(FIELD_OF_VIEW / 2)),
      aspect = this.element.clientWidth / this.element.clientHeight,
      points = [];
    for (let i = 0; i < xyz.length; i += 3 * Math.ceil(xyz.length / 3 / FITTED_POINTS))
      points.push(new THREE.Vector3().fromArray(xyz, i).applyMatrix4(viewFromWorld));
    const highest = (of) =>
      points.map(of).sort((a, b) => b - a)[Math.floor(STRAY_SHARE * points.length)] ?? 0;
    // The camera's place along the axis, and the distance at which the points span the view that way.
    const fit = (axis, tangent) => {
      const [high, low] = [1, -1].map((sign) => highest((at) => sign * at[axis] + tangent * at.z));
      return [(high - low) / 2, (high + low) / 2 / tangent];
    };
    const [[x, across], [y, down]] = [fit('x', slope * aspect), fit('y', slope)],
      place = (z) => new THREE.Vector3(x, y, z).applyMatrix4(worldFromView);
    this.look(place(Math.max(across, down, 1)), place(0), FIELD_OF_VIEW, duration);
  }

  // From the side where `from` is, and a little above.
  lookAtBox(box, from = this.camera.position) {
    const target = centreOf(box),
      { x, y, z } = from.clone().sub(target),
      heading = Math.atan2(y, x),
      pitch = clamp(Math.atan2(z, Math.hypot(x, y)), 0.25, 0.7),
      offset = new THREE.Vector3(Math.cos(heading), Math.sin(heading), Math.tan(pitch)),
      narrowness = Math.max(1, (1.25 * this.element.clientHeight) / this.element.clientWidth);
    this.look(offset.setLength((1 + 3.6 * radiusOf(box)) * narrowness).add(target), target);
  }

  lookFromFrame(frame) {
    const ahead = (metres) => new THREE.Vector3(0, 0, metres).applyMatrix4(inverse(camFromWorld(frame)));
    const halfHeight = Math.max(frame.height / frame.fy, frame.width / frame.fx / this.camera.aspect) / 2;
    this.look(ahead(0), ahead(2), THREE.Math.radToDeg(2 * Math.atan(halfHeight)));
  }

  rayOf(event) {
    const caster = new THREE.Raycaster(),
      { left, top, width, height } = this.element.getBoundingClientRect();
    caster.setFromCamera(
      { x: (2 * (event.clientX - left)) / width - 1, y: 1 - (2 * (event.clientY - top)) / height },
      this.camera,
    );
    return caster.ray;
  }

  // In pixels from the view's corner; null behind the camera.
  project(point) {
    const { x, y, z } = point.clone().project(this.camera),
      { clientWidth, clientHeight } = this.element;
    return Math.abs(z) > 1
      ? null
      : new THREE.Vector2(((1 + x) * clientWidth) / 2, ((1 - y) * clientHeight) / 2);
  }

  // The smallest box under the pointer, so that things on furniture can be reached.
  pick(event) {
    const ray = this.rayOf(event),
      cube = new THREE.Box3().setFromArray(UNIT_CORNERS.flat());
    const size = ({ box }) => box[3] + box[4] + box[5];
    const under = this.shapes.filter(
      ({ box, item }) =>
        item &&
        ray.distanceToPoint(centreOf(box)) < radiusOf(box) &&
        ray
          .clone()
          .applyMatrix4(inverse(worldFromUnitCube(box)))
          .intersectsBox(cube),
    );
    const tagged = under.filter((shape) => shape.tag);
    return (tagged.length > 0 ? tagged : under).sort((a, b) => size(a) - size(b))[0]?.item ?? null;
  }

  pickPoint(event) {
    return this.cloud.pick(
      this.rayOf(event),
      THREE.Math.degToRad(this.camera.fov) / this.element.clientHeight,
    );
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      if (this.flight) this.fly();
      this.draw();
    });
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.element,
      { camera } = this;
    if (this.size !== `${width} ${height} ${devicePixelRatio}`) {
      this.size = `${width} ${height} ${devicePixelRatio}`;
      this.renderer.setPixelRatio(devicePixelRatio);
      this.renderer.setSize(width, height);
    }
    camera.aspect = width / height;
    camera.updateProjectionMatrix();
    camera.updateMatrixWorld();
    this.cloud.prepare(camera, height * devicePixelRatio);
    this.outlines.resize(width, height);
    this.highlights.resize(width, height);
    this.renderer.render(this.world, camera);
    this.placeTags();
    this.afterDrawing();
  }

  // A tag that would cover an earlier one is hidden.
  placeTags() {
    const placed = [];
    for (const tag of this.tags) {
      const at = this.project(tag.top);
      tag.x = Math.round(at?.x - tag.width / 2);
      tag.y = Math.round(at?.y - tag.height);
      const covers = (other) =>
        tag.x < other.x + other.width &&
        other.x < tag.x + tag.width &&
        Math.abs(tag.y - other.y) < tag.height;
      tag.node.hidden = !at || placed.some(covers);
      tag.node.style.transform = `translate(${tag.x}px, ${tag.y}px)`;
      if (!tag.node.hidden) placed.push(tag);
    }
  }
}
