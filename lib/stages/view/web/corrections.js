// The corrections of every scene, with undo, and the file that they are saved as. page_edits.c writes earlier ones,
// and edits_read.c reads the file.
//
// A correction is never changed, only replaced:
//   found     the {name, box, note} of each object that it was made on; none for an added object
//   takes     the positions, among the scene's objects, of those that it replaces or deletes
//   name, box the object as it should be, unless it is `deleted`
//   fit       'fits', or why an earlier correction does not: 'no object' or 'no points'

const BOX_COLUMNS = ['x', 'y', 'z', 'l', 'w', 'h', 'yaw'];
const EDIT_COLUMNS = [
  ...['edit', 'scene', 'class', ...BOX_COLUMNS, 'new_class', ...BOX_COLUMNS.map((name) => `new_${name}`)],
  ...['note', 'qx', 'qy', 'qz', 'qw'],
];

// To the millimetre. No side rounds to nothing.
const boxFields = (box) =>
  box.map((value, i) => String(Number(Math.max(value, i >= 3 && i < 6 ? 0.001 : -Infinity).toFixed(3))));
const sameBox = (a, b) => String(boxFields(a)) === String(boxFields(b));

// As ov_csv_put_text(): what a spreadsheet would run as a formula gets a leading apostrophe.
function textField(text) {
  const guarded = /^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\t\n\r]|^\s|\s$/.test(text) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function kindOf({ found, name, box, deleted }) {
  if (deleted) return 'delete';
  if (found.length !== 1) return found.length === 0 ? 'add' : 'merge';
  if (!sameBox(found[0].box, box)) return 'move';
  return found[0].name === name ? 'confirm' : 'rename';
}

function correctionRows(scene, correction) {
  const kind = kindOf(correction),
    moves = kind === 'move' || kind === 'merge';
  return (kind === 'add' ? [correction] : correction.found).map(({ name, box, note = '' }) => [
    ...[kind, textField(scene), textField(name), ...boxFields(box)],
    kind === 'merge' || (kind !== 'delete' && name !== correction.name) ? textField(correction.name) : '',
    ...(moves ? boxFields(correction.box) : BOX_COLUMNS.map(() => '')),
    textField(note),
  ]);
}

function originRow(scene, [x, y, z, qx, qy, qz, qw]) {
  const fields = { edit: 'origin', scene: textField(scene), x, y, z, qx, qy, qz, qw };
  return EDIT_COLUMNS.map((column) => fields[column] ?? '');
}

class Corrections {
  // `scenes` are those of the page, in order, and then the others that have corrections.
  constructor({ file, digest, scenes }) {
    Object.assign(this, { file, scenes, done: [], undone: [], draftKey: `ov3d ${digest}` });
    this.built = this.saved = this.text = this.toCsv();
    this.restored = this.readDraft();
  }

  of(scene) {
    return this.scenes[scene].corrections;
  }

  get count() {
    return this.scenes.reduce((sum, scene) => sum + scene.corrections.length, 0);
  }

  get unsaved() {
    return this.text !== this.saved;
  }

  set(scene, corrections) {
    this.scenes[scene].corrections = corrections;
    this.text = this.toCsv();
    this.writeDraft();
  }

  // One step of the history. `selection` is handed back by undo and redo.
  replace(scene, removed, added, selection) {
    const gone = new Set(removed);
    this.done.push({ scene, corrections: this.of(scene), selection });
    this.undone = [];
    this.set(scene, [...this.of(scene).filter((correction) => !gone.has(correction)), ...added]);
  }

  // Takes a step from one of `done` and `undone`, and puts its reverse on the other.
  step(from, to) {
    const step = from.pop();
    to.push({ ...step, corrections: this.of(step.scene) });
    this.set(step.scene, step.corrections);
    return step;
  }

  toCsv() {
    const rows = this.scenes
      .filter((scene) => scene.corrections.length > 0)
      .flatMap(({ name, origin, corrections }) => [
        ...(origin ? [originRow(name, origin)] : []),
        ...corrections.flatMap((correction) => correctionRows(name, correction)),
      ]);
    const line = (fields) => `${fields.slice(0, fields.findLastIndex(Boolean) + 1).join(',')}\n`;
    return [EDIT_COLUMNS, ...rows].map(line).join('');
  }

  // Spreadsheets need the byte-order mark to read UTF-8.
  save() {
    const mark = /[^\0-\x7f]/.test(this.text) ? '\ufeff' : '',
      href = URL.createObjectURL(new Blob([mark, this.text], { type: 'text/csv' }));
    html('a', { href, download: this.file }).click();
    this.saved = this.text;
    this.writeDraft();
  }

  // The browser keeps a copy, so that a page that is opened again goes on from where it was. Its storage may be
  // full or switched off; the warning before leaving does not depend on it.
  writeDraft() {
    const { built, saved, scenes } = this;
    try {
      localStorage.removeItem(this.draftKey);
      if (this.text !== built || this.unsaved)
        localStorage.setItem(this.draftKey, JSON.stringify({ built, saved, scenes }));
    } catch {}
  }

  // A draft counts only for a page of the same scenes, objects and earlier corrections.
  readDraft() {
    const names = (scenes) => JSON.stringify(scenes.map((scene) => scene.name));
    try {
      const { built, saved, scenes } = JSON.parse(localStorage.getItem(this.draftKey));
      if (built !== this.built || names(scenes) !== names(this.scenes)) return false;
      Object.assign(this, { saved, scenes }).text = this.toCsv();
      return true;
    } catch {
      return false;
    }
  }
}
