// A set of boxes drawn as lines in the 3D view.

const DASH_METRES = 0.04;

class Outlines {
  constructor(world) {
    this.lines = new THREE.Group();
    this.materials = new Map();
    world.add(this.lines);
  }

  // Each shape is {box, colour, width, dashed, occluded}. Lines lie over the points unless `occluded`.
  show(shapes) {
    for (const old of [...this.lines.children]) {
      old.geometry.dispose();
      this.lines.remove(old);
    }
    const styleOf = ({ width, dashed, occluded }) => `${width} ${!dashed} ${!occluded}`;
    for (const style of new Set(shapes.map(styleOf))) {
      const group = shapes.filter((shape) => styleOf(shape) === style).reverse(),
        { width, dashed, occluded } = group[0],
        positions = new Float32Array(3 * EDGE_ENDS.length * group.length),
        colours = new Float32Array(positions.length);
      group.forEach((shape, i) => {
        const colour = new THREE.Color(shape.colour);
        edgeEnds(shape.box).forEach((end, k) => {
          end.toArray(positions, 3 * (EDGE_ENDS.length * i + k));
          colour.toArray(colours, 3 * (EDGE_ENDS.length * i + k));
        });
      });
      if (!this.materials.has(style)) {
        this.materials.set(
          style,
          new THREE.LineMaterial({
            linewidth: width,
            vertexColors: THREE.VertexColors,
            depthTest: Boolean(occluded),
            defines: dashed ? { USE_DASH: '' } : {},
            dashSize: DASH_METRES,
            gapSize: DASH_METRES,
          }),
        );
      }
      const geometry = new THREE.LineSegmentsGeometry().setPositions(positions).setColors(colours),
        lines = new THREE.LineSegments2(geometry, this.materials.get(style)).computeLineDistances();
      this.lines.add(Object.assign(lines, { renderOrder: dashed ? Infinity : width, frustumCulled: false }));
    }
  }

  resize(width, height) {
    for (const material of this.materials.values()) material.resolution.set(width, height);
  }
}
