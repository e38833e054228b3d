// What the controls of the pipeline's stages do.

function select(item) {
  state.selected = item;
  if (item) {
    const ranked = [...state.scene.frames].sort((a, b) => prominence(b, item.box) - prominence(a, item.box));
    state.frame = sourceFrame(item) ?? ranked[0];
  }
  draw();
}

function openFrame(frame) {
  state.frame = frame;
  drawFrame();
}

function openStages() {
  const { scene } = state;
  Object.assign(state, { frame: scene.frames[0], selected: null });
  layers.forEach((layer, i) => {
    Object.assign(layer, scene.layers[i]);
    for (const item of layer.boxes) item.layer = layer;
  });
  byId('thumbnails').hidden = scene.frames.length < 2;
  byId('thumbnails').replaceChildren(
    ...scene.frames.map((frame) =>
      html(
        'button',
        { onclick: () => openFrame(frame) },
        html('img', { src: jpegOf(frame), alt: `frame ${frame.name}` }),
      ),
    ),
  );
}

function checkbox(checked, set) {
  const input = html('input', {
    type: 'checkbox',
    onchange: () => {
      set(input.checked);
      draw();
    },
  });
  return Object.assign(input, { checked });
}

// At its left end the slider hides nothing, whatever the scores' range.
function scoreSlider(name, score, set) {
  const input = html('input', {
    type: 'range',
    min: 0,
    max: 1,
    step: 0.01,
    value: score,
    'aria-label': `Score threshold of ${name}`,
  });
  const text = () => `≥ ${input.valueAsNumber.toFixed(2)}`,
    label = html('span', { class: 'faint' }, text());
  input.oninput = () => {
    set(input.valueAsNumber || -Infinity);
    label.textContent = text();
    draw();
  };
  return html('div', { class: 'line' }, input, label);
}

function buildStages() {
  for (const layer of layers) {
    layer.summary = html('div', { class: 'faint' });
    byId('layers').append(
      html(
        'div',
        { class: 'layer' },
        html(
          'label',
          { class: 'line', title: layer.name },
          checkbox(layer.visible, (on) => {
            layer.visible = on;
          }),
          swatch(layer.colour),
          html('b', { class: 'name' }, layer.name),
        ),
        !layer.isTruth &&
          scoreSlider(layer.name, layer.minScore, (score) => {
            layer.minScore = score;
          }),
        layer.summary,
      ),
    );
  }
  if (show.minDetectionScore !== null) {
    byId('layers').append(
      html(
        'div',
        { class: 'layer' },
        html('b', {}, '2D detections'),
        scoreSlider('2D detections', show.minDetectionScore, (score) => {
          state.minDetectionScore = score;
        }),
      ),
    );
  }
  const colourings = {
    class: 'class',
    stage: 'stage',
    ...(layers.some((layer) => layer.evaluated) && { outcome: 'true or false positive' }),
  };
  fill(
    byId('colouring'),
    { onchange: draw },
    Object.entries(colourings).map(([value, text]) => html('option', { value }, text)),
  );
}

function stepFrame(step) {
  const { frames } = state.scene;
  openFrame(frames.at((frames.indexOf(state.frame) + step) % frames.length));
}

const STAGE_KEYS = {
  arrowup: () => stepFrame(-1),
  arrowdown: () => stepFrame(1),
  escape: () => select(null),
};
