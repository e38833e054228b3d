// The points in the 3D view: the scene's, and marked ones over them.

// A room is cut low on the viewer's side and just under the ceiling on the other, as picture.c cuts it.
const CUT_NEAR_METRES = 1.0;
const CUT_FAR_METRES = 2.2;
const PICK_PIXELS = 6;

// With a box in focus, the rest is dimmed, and what stands between it and the camera is left out. Points are drawn
// `behind` their true depth, so that a line along a surface shows whole.
const POINT_SHADERS = {
  vertexShader: `
    attribute vec3 rgb;
    uniform float pixelSize, ground, behind, clearTo, clearAbove;
    uniform vec2 centre, away;
    uniform bool cut, focused;
    uniform mat4 cubeFromWorld;
    varying vec3 colour;
    void main() {
      vec4 seen = viewMatrix * vec4(position, 1.0);
      vec3 inCube = abs((cubeFromWorld * vec4(position, 1.0)).xyz);
      bool inFocus = focused && max(inCube.x, max(inCube.y, inCube.z)) < 0.5;
      float top = clamp(${CUT_FAR_METRES.toFixed(2)} + dot(position.xy - centre, away),
                        ${CUT_NEAR_METRES.toFixed(2)}, ${CUT_FAR_METRES.toFixed(2)});
      bool hidden = !inFocus && (cut && position.z - ground > top || -seen.z < clearTo && position.z > clearAbove);
      gl_Position = hidden ? vec4(2.0, 2.0, 2.0, 1.0)
                           : projectionMatrix * vec4(seen.xyz + behind * normalize(seen.xyz), 1.0);
      gl_PointSize = clamp(pixelSize / -seen.z, 2.0, 40.0);
      colour = focused && !inFocus ? mix(rgb, vec3(0.125, 0.14, 0.17), 0.5) : rgb;
    }`,
  fragmentShader: `
    varying vec3 colour;
    void main() {
      if (length(gl_PointCoord - 0.5) > 0.5) discard;
      gl_FragColor = vec4(colour, 1.0);
    }`,
};

function newPoints(behind) {
  const values = {
    ...{ pixelSize: 0, ground: 0, behind, clearTo: 0, clearAbove: 0, cut: false, focused: false },
    ...{ centre: new THREE.Vector2(), away: new THREE.Vector2(), cubeFromWorld: new THREE.Matrix4() },
  };
  const uniforms = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }])),
    material = new THREE.ShaderMaterial({ ...POINT_SHADERS, uniforms });
  return Object.assign(new THREE.Points(new THREE.BufferGeometry(), material), { frustumCulled: false });
}

function setPoints(points, xyz, rgb) {
  points.geometry.dispose();
  points.geometry = new THREE.BufferGeometry()
    .setAttribute('position', new THREE.BufferAttribute(xyz, 3))
    .setAttribute('rgb', new THREE.BufferAttribute(rgb, 3, true));
  points.visible = xyz.length > 0;
}

class Cloud {
  constructor(world) {
    Object.assign(this, { points: newPoints(0.08), marks: newPoints(0), cut: true, focus: null });
    world.add(this.points, this.marks);
  }

  show(xyz, rgb, overview) {
    Object.assign(this, { xyz, overview });
    setPoints(this.points, xyz, rgb);
    this.mark([]);
  }

  mark(xyz, colour = '#fff') {
    const rgb = new THREE.Color(colour).toArray(),
      colours = Uint8Array.from(xyz, (_, i) => 255 * rgb[i % 3]);
    setPoints(this.marks, Float32Array.from(xyz), colours);
  }

  // Before each drawing. `pixels` is the view's height in the device's pixels.
  prepare(camera, pixels) {
    const { overview, focus } = this,
      { uniforms } = this.points.material;
    uniforms.pixelSize.value = (1.1 * overview.pointSize * camera.projectionMatrix.elements[5] * pixels) / 2;
    this.marks.material.uniforms.pixelSize.value = Math.max(uniforms.pixelSize.value / 4, pixels / 60);
    uniforms.ground.value = overview.floor;
    uniforms.centre.value.set(...overview.target);
    uniforms.away.value.copy(uniforms.centre.value).sub(camera.position).normalize();
    uniforms.cut.value =
      this.cut && overview.isRoom && !focus && camera.position.z - overview.floor > CUT_FAR_METRES;
    uniforms.focused.value = Boolean(focus);
    uniforms.clearTo.value = 0;
    if (!focus) return;
    const grown = focus.map((value, i) => (i >= 3 && i < 6 ? value + overview.pointSize : value)),
      depths = cornersOf(grown).map((corner) => -corner.applyMatrix4(camera.matrixWorldInverse).z);
    uniforms.cubeFromWorld.value = inverse(worldFromUnitCube(grown));
    uniforms.clearTo.value = this.cut ? Math.min(...depths) - 0.1 : 0;
    uniforms.clearAbove.value = focus[2] - focus[5] / 2 + 0.1;
  }

  // The number of the nearest drawn point on the ray, or -1. `pixel` is one pixel's angle.
  pick(ray, pixel) {
    const { cut, ground, centre, away } = this.points.material.uniforms,
      point = new THREE.Vector3();
    let best = -1,
      nearest = Infinity;
    for (let i = 0; 3 * i < this.xyz.length; i++) {
      const distance = point.fromArray(this.xyz, 3 * i).distanceTo(ray.origin),
        reach = Math.max(PICK_PIXELS * pixel * distance, this.overview.pointSize / 2);
      if (distance > nearest || ray.distanceSqToPoint(point) > reach ** 2) continue;
      const beyond = (point.x - centre.value.x) * away.value.x + (point.y - centre.value.y) * away.value.y,
        top = clamp(CUT_FAR_METRES + beyond, CUT_NEAR_METRES, CUT_FAR_METRES);
      if (!cut.value || point.z - ground.value <= top) [best, nearest] = [i, distance];
    }
    return best;
  }
}
