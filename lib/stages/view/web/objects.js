// The inventory's state: the scene's objects as corrected, which are listed and selected, and what can be done to
// them. page_objects.c writes the data.

const UNNAMED = 'object';
const MOST_NAME_BYTES = 200;
const SORTS = {
  'Best first': (a, b) => b.score - a.score,
  'Worst first': (a, b) => a.score - b.score,
  'Unchecked first': (a, b) => a.confirmed - b.confirmed || b.score - a.score,
  'By name': (a, b) => a.name.localeCompare(b.name) || b.score - a.score,
  'Largest first': (a, b) => volumeOf(b.box) - volumeOf(a.box),
  'Smallest first': (a, b) => volumeOf(a.box) - volumeOf(b.box),
};

const editsData = readData('edits');
const corrections = new Corrections(editsData);
const canCorrect = show.hasObjects && !editsData.locked;
const inventory = {
  items: [], // see listItems()
  listed: [], // those that the search finds, sorted
  selection: [], // their keys
  hovered: null,
  onlyName: null, // chosen from the counts, in place of a search for words
  tool: null, // or 'adjust', 'merge' or 'add'
};

const nameKey = (name) => name.toLowerCase().replaceAll('_', ' ').replace(/\s+/g, ' ').trim();
const classByKey = new Map(show.classes.slice(1).map((entry) => [nameKey(entry.name), entry]));
const nameOf = (found) => (found.class < 0 ? UNNAMED : classOf(found).name);
const plural = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
const sizeText = (box) => `${[3, 4, 5].map((i) => box[i].toFixed(2)).join(' × ')} m`;

function colourOfName(name) {
  const hash = () => [...nameKey(name)].reduce((sum, letter) => (31 * sum + letter.codePointAt(0)) % 9973, 0);
  if (name === UNNAMED) return show.classes[0].colour;
  return classByKey.get(nameKey(name))?.colour ?? STAGE_COLOURS[hash() % STAGE_COLOURS.length];
}

// As a vocabulary allows it, and in a known class's spelling. '' if nothing is left.
function cleanName(text) {
  const line = text.replace(/[\0-\x1f\x7f]/g, ' ').trim(),
    { read } = new TextEncoder().encodeInto(line, new Uint8Array(MOST_NAME_BYTES)),
    name = line.slice(0, read).trim();
  return nameKey(name) && (classByKey.get(nameKey(name))?.name ?? name);
}

// An item's key stays the same while it is corrected. `parts` are the found objects that it stands for, and its
// score stays theirs, so that it keeps its place in the list.
function listItems() {
  const { objects } = state.scene,
    applied = corrections.of(state.index).filter((correction) => correction.fit !== 'no points'),
    taken = new Set(applied.flatMap((correction) => correction.takes));
  const corrected = applied
    .filter((correction) => !correction.deleted)
    .map((correction) => {
      const { name, box, takes } = correction,
        parts = takes.map((position) => objects[position]),
        key = takes[0] ?? correction.key ?? String(box);
      return { key, name, box, takes, parts, correction, score: parts[0]?.score ?? 1, confirmed: true };
    });
  const untouched = objects.flatMap((found, key) => {
    const { box, score, confirmed } = found;
    return taken.has(key)
      ? []
      : { key, name: nameOf(found), box, takes: [key], parts: [found], score, confirmed };
  });
  return [...corrected, ...untouched].sort((a, b) => (a.takes[0] ?? -1) - (b.takes[0] ?? -1));
}

const otherNamesOf = (item) =>
  item.parts
    .slice(0, 1)
    .flatMap((found) => [found, ...[...found.otherNames].sort((a, b) => b.score - a.score)])
    .map(nameOf)
    .filter((name) => name !== item.name && name !== UNNAMED);

// Commas part alternatives. An unchecked object is found by its runner-up names too, after the others.
function search(items) {
  const wanted = byId('search').value.split(',').map(nameKey).filter(Boolean),
    fits = (name) => wanted.some((words) => nameKey(name).includes(words));
  if (inventory.onlyName !== null) return items.filter((item) => item.name === inventory.onlyName);
  if (wanted.length === 0) return items;
  const maybe = items
    .filter((item) => !item.confirmed && !fits(item.name))
    .map((item) => Object.assign(item, { foundAs: otherNamesOf(item).find(fits) }));
  return [...items.filter((item) => fits(item.name)), ...maybe.filter((item) => item.foundAs)];
}

function updateInventory() {
  inventory.items = listItems();
  inventory.listed = search([...inventory.items].sort(SORTS[byId('sort').value]));
  inventory.byKey = new Map(inventory.items.map((item) => [item.key, item]));
  inventory.selection = inventory.selection.filter((key) => inventory.byKey.has(key));
  if (inventory.tool !== 'add' && inventory.selection.length !== 1) inventory.tool = null;
}

const selectedItems = () => inventory.selection.map((key) => inventory.byKey.get(key));
const pointsOf = (item) => item.parts.flatMap((found) => [...positionsOf(found.points, state.scene.points)]);
const asFound = (found) => ({ name: nameOf(found), box: found.box });

// The correction that leaves the item as it is.
function confirmationOf({ key, name, box, takes, parts, correction }) {
  const { note, fit = 'fits', found: earlier = [] } = correction ?? {},
    found = earlier.length > 0 ? earlier : parts.map((part) => ({ ...asFound(part), note }));
  return { key, name, box, takes, found, note, fit };
}

function replaceItems(items, added) {
  const removed = items.map((item) => item.correction);
  corrections.replace(state.index, removed, added, inventory.selection);
}

// `changes` may hold a name or a box.
function correctItems(items, changes = {}) {
  replaceItems(
    items,
    items.map((item) => ({ ...confirmationOf(item), ...changes })),
  );
}

// What is deleted is what is found there now. An added object just goes.
function deleteItems(items) {
  const deletions = items.map(confirmationOf).flatMap(({ found, takes, fit }, i) => {
    const parts = takes.length > 0 ? items[i].parts.map(asFound) : found;
    return parts.map((part, k) => ({
      ...part,
      found: [part],
      takes: takes.slice(k, k + 1),
      deleted: true,
      fit,
    }));
  });
  replaceItems(items, deletions);
}

// The first item gives its name, if it has one. The box is the smallest, at one of their yaws, around them all.
function mergeItems(items) {
  const parts = items.map(confirmationOf),
    corners = items.flatMap((item) => cornersOf(item.box).flatMap((corner) => corner.toArray()));
  const merged = {
    ...parts[0],
    name: items.find((item) => item.name !== UNNAMED)?.name ?? UNNAMED,
    box: smallestOf(items.slice(0, 20).map((item) => boxAround(corners, item.box[6]))),
    found: parts.flatMap((part) => part.found),
    takes: parts.flatMap((part) => part.takes),
    fit: 'fits',
  };
  replaceItems(items, [merged]);
  return merged.takes[0] ?? merged.key;
}

function addItem(name, box) {
  const key = `added ${Date.now()}`;
  replaceItems([], [{ key, name, box, found: [], takes: [], fit: 'fits' }]);
  return key;
}
