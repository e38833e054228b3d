// Draws the pipeline's stages from the page's state.

const MOST_DRAWN_DETECTIONS = 12;

function drawSpace() {
  const visible = layers.filter((layer) => layer.visible).reverse();
  const shapes = visible
    .flatMap(shownIn)
    .filter((item) => item !== state.selected)
    .map((item) => {
      const colour = colourOf(item),
        inFront = item.layer === visible[0] || colour === COLOURS.missed;
      const named = inFront || (item.layer.isTruth && !isFound(item, evaluatedLayer()));
      const width = state.selected
        ? WIDTHS.dimmed
        : item.layer.isTruth && !inFront
          ? WIDTHS.truth
          : WIDTHS.box;
      return { box: item.box, colour, width, tag: named && byId('tags').checked && tagOf(item), item };
    });
  space?.showBoxes([...selectedShapes(), ...shapes]);

  const colouring = byId('colouring').value;
  const keys =
    colouring === 'outcome'
      ? Object.entries(COLOURS)
          .filter(([, colour]) => shapes.some((shape) => shape.colour === colour))
          .map(([outcome, colour]) => [OUTCOME_NAMES[outcome], colour])
      : visible
          .filter((layer) => colouring === 'stage' || (layer.isTruth && visible.length > 1))
          .map((layer) => [layer.name, layer.colour]);
  byId('legend').replaceChildren(
    ...[
      ...keys,
      ...selectedShapes()
        .slice(1)
        .map((shape) => [shape.name, shape.colour]),
    ].map(([name, colour]) => html('div', { class: 'line' }, swatch(colour), name)),
  );
}

function drawFrame() {
  const { frame, selected } = state;
  [...byId('thumbnails').children].forEach((button, i) =>
    button.classList.toggle('current', state.scene.frames[i] === frame),
  );
  if (!frame) {
    byId('frame').replaceChildren(html('p', { class: 'faint' }, 'This scene has no colour frames.'));
    return;
  }
  const source = selected?.columns.frame?.[0] === frame.index && selected.columns.box2d;
  const rectangles = source
    ? [
        {
          box: source,
          colour: '#ffffff',
          width: 3,
          tag: `detection ${selected.columns.score2d?.[0].toFixed(2) ?? ''}`,
        },
      ]
    : (frame.detections ?? [])
        .filter((found) => found.score >= state.minDetectionScore && !state.hiddenClasses.has(found.class))
        .slice(0, MOST_DRAWN_DETECTIONS)
        .map((found) => ({ box: found.box, colour: classOf(found).colour, width: 1.5, tag: tagOf(found) }));
  // In a room, other frames' boxes may be behind a wall. Over 2D detections, none could be told apart.
  const inFrame = (item) =>
    rectangles.length === 0 && (!state.scene.overview.isRoom || item.columns.frame?.[0] === frame.index);
  const boxes = selected
    ? selectedShapes()
    : layers
        .filter((layer) => layer.visible)
        .flatMap(shownIn)
        .filter(inFrame)
        .map((item) => ({ box: item.box, colour: colourOf(item), width: WIDTHS.box }));
  const unseen = show.minDetectionScore !== null && !frame.detections;
  byId('frame').replaceChildren(
    framePicture(frame, rectangles, boxes),
    html(
      'div',
      { class: 'line' },
      html(
        'span',
        { class: 'name faint' },
        `frame ${frame.name}${unseen ? ', not given to the 2D detector' : ''}`,
      ),
      html('button', { class: 'link', onclick: () => space?.lookFromFrame(frame) }, 'look from here'),
    ),
  );
}

function drawDetails() {
  const item = state.selected;
  byId('details').replaceChildren();
  if (!item) return;
  const [x, y, z, l, w, h, yaw] = item.box,
    { frame, box2d, ...columns } = item.columns;
  const unpaired = columns.proposal_box?.[3] === 0;
  if (unpaired) for (const name of ['iou', 'score3d']) delete columns[name];
  const metres = (values, joint) => `${values.map((value) => value.toFixed(2)).join(joint)} m`;
  const rows = [
    !item.layer.isTruth && ['score', decimal(item.score)],
    item.mistake !== undefined && [
      `at IoU ${show.iou}`,
      item.mistake === 0 ? 'true positive' : `false positive: ${show.mistakes[item.mistake]}`,
    ],
    outcomeOf(item) === 'missed' && [`at IoU ${show.iou}`, `false negative of ${evaluatedLayer().name}`],
    ['centre', metres([x, y, z], ', ')],
    ['size', `${metres([l, w, h], ' × ')}, yaw ${Math.round(THREE.Math.radToDeg(yaw))}°`],
    frame?.[0] >= 0 && [
      'detected in',
      sourceFrame(item) ? `frame ${sourceFrame(item).name}` : 'a frame that this page leaves out',
    ],
    ...originShapes(item).map(({ name, colour, box }) => [
      [swatch(colour), ` ${name}`],
      metres(box.slice(3, 6), ' × '),
    ]),
    unpaired && ['3D proposal', 'none was matched'],
    ...Object.entries(columns)
      .filter(([name]) => !Object.hasOwn(ORIGINS, name))
      .map(([name, values]) => [COLUMN_NAMES[name] ?? name, values.map(decimal).join(', ')]),
  ];
  byId('details').append(
    html(
      'h2',
      {},
      `${classOf(item).name}, in ${item.layer.name}`,
      html('button', { class: 'link', onclick: () => select(null) }, 'close'),
    ),
    html(
      'table',
      {},
      rows.filter(Boolean).map((cells) =>
        html(
          'tr',
          {},
          cells.map((cell) => html('td', {}, cell)),
        ),
      ),
    ),
  );
}

function describeLayer(layer) {
  if (!layer.listed) return layer.isTruth ? 'not annotated' : 'does not list this scene';
  const shown = shownIn(layer),
    cut = layer.total > layer.boxes.length ? ` (the page holds ${layer.boxes.length})` : '';
  const counted = `${shown.length} of ${layer.total} boxes${cut}`;
  if (!layer.evaluated || !truth.listed) return counted;
  const count = (items, outcome) => items.filter((item) => outcomeOf(item, layer) === outcome).length;
  const misses = count(shownIn(truth), 'missed');
  return `${counted}: ${count(shown, 'right')} TP, ${count(shown, 'wrong')} FP, ${misses} FN`;
}

function drawClasses() {
  const counts = new Map();
  for (const item of layers
    .filter((layer) => layer.visible)
    .flatMap((layer) => layer.boxes)
    .filter(passes)) {
    counts.set(item.class, (counts.get(item.class) ?? 0) + 1);
  }
  const hide = (classes) => {
    state.hiddenClasses = new Set(classes);
    draw();
  };
  const others = (number) => show.classes.map((_, i) => i - 1).filter((other) => other !== number);
  const rows = [...counts].map(([number, count]) => ({ number, count, ...classOf({ class: number }) }));
  byId('all-classes').hidden = state.hiddenClasses.size === 0;
  byId('all-classes').onclick = () => hide([]);
  byId('classes').replaceChildren(
    ...rows
      .sort((a, b) => a.name.localeCompare(b.name))
      .map(({ number, count, name, colour }) =>
        html(
          'label',
          { class: 'line', title: name },
          checkbox(!state.hiddenClasses.has(number), (on) =>
            state.hiddenClasses[on ? 'delete' : 'add'](number),
          ),
          swatch(colour),
          html('span', { class: 'name' }, name),
          html('button', { class: 'link', onclick: () => hide(others(number)) }, 'only'),
          html('span', { class: 'faint' }, count),
        ),
      ),
  );
}

function drawStages() {
  if (
    state.selected &&
    !(state.selected.layer.visible && shownIn(state.selected.layer).includes(state.selected))
  )
    state.selected = null;
  for (const layer of layers) layer.summary.textContent = describeLayer(layer);
  byId('hint').textContent = 'Drag to rotate · right-drag to pan · scroll to zoom · click a box';
  drawClasses();
  drawSpace();
  drawFrame();
  drawDetails();
}
