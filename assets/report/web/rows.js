// The rows that the page holds as JSON, and how their numbers are written.

const readJson = (element) => JSON.parse(element.textContent);
const DISEASE_NAMES = new Map(Object.entries(readJson(document.getElementById("disease-names"))));
const nameOf = (code) => DISEASE_NAMES.get(code) ?? code;
const distinct = (rows, column) => [...new Set(rows.map((row) => row[column]))].filter(isKnown);
const isKnown = (value) => value !== null && value !== undefined;
const fitting = (rows, where) => rows.filter((row) => Object.entries(where).every(([key, value]) => row[key] === value));

// Only the rows of one code are made, if one is given: the columns may hold a thousand diseases.
function rowsOf(columns, code) {
  const lists = Object.entries(columns).map(([name, column]) => [name, column.places ?? column, column.texts]);
  const wanted = code === undefined ? undefined : columns.code.texts.indexOf(code);
  const rows = [];
  for (let place = 0; place < lists[0][1].length; place++) {
    if (wanted !== undefined && columns.code.places[place] !== wanted) continue;
    const row = {};
    for (const [name, values, texts] of lists) {
      row[name] = texts ? (texts[values[place]] ?? null) : values[place];
      if (name === "code") row.disease = isKnown(row.code) ? nameOf(row.code) : null;
    }
    rows.push(row);
  }
  return rows;
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function spelled(value) {
  return typeof value === "number" ? (Math.abs(value) >= 100 ? WHOLE : THREE_DIGITS).format(value) : String(value);
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const extent = (values) => values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
