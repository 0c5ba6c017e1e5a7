// Text in a figure: its width, and breaking it into lines.

const FONT = "Helvetica, Arial, sans-serif";
const LINE_PX = 15;
const RULER = document.createElement("canvas").getContext("2d");

function widthOf(text, size = 12, weight = "normal") {
  RULER.font = `${weight} ${size}px ${FONT}`;
  return RULER.measureText(text).width;
}

// Lines of at most `room` pixels. Only a word that fills a line on its own is broken.
function wrapped(text, room, size, weight) {
  const fits = (line) => widthOf(line, size, weight) <= room;
  const lines = [];
  for (const word of String(text).split(" ").filter(Boolean)) {
    if (lines.length && fits(`${lines.at(-1)} ${word}`)) lines.push(`${lines.pop()} ${word}`);
    else if (fits(word)) lines.push(word);
    else {
      lines.push("");
      for (const letter of word) lines.push(fits(lines.at(-1) + letter) ? lines.pop() + letter : letter);
    }
  }
  return lines;
}

// Plotly reads tags and entities in any text.
const asText = (value) => String(value).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const asLines = (lines) => lines.map(asText).join("<br>");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1).trimEnd()}…` : text);
