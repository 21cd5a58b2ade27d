// Adds up the counts of some rows. A count's name is a list of words, such as ["withheld", "duplicate"].

const startsWith = (name, words) => words.every((word, index) => name[index] === word);

class Sums {
  constructor(chosenRows) {
    this.values = new Map(); // by the number of a name
    for (const [layout, alike] of groupedBy(chosenRows, (row) => row.layout)) {
      layout.numbers.forEach((nameNumber, index) => {
        let sum = this.values.get(nameNumber) ?? 0;
        for (const row of alike) sum += row.values[index];
        this.values.set(nameNumber, sum);
      });
    }
  }

  // The sum of all counts whose names start with these words.
  of(...words) {
    let sum = 0;
    for (const [nameNumber, value] of this.values) {
      if (startsWith(report.names[nameNumber], words)) sum += value;
    }
    return sum;
  }

  // Each word that comes next in those names, with its sum. The largest is first.
  after(...words) {
    const sums = new Map();
    for (const [nameNumber, value] of this.values) {
      const name = report.names[nameNumber];
      if (startsWith(name, words))
        sums.set(name[words.length], (sums.get(name[words.length]) ?? 0) + value);
    }
    return [...sums].sort((one, other) => other[1] - one[1]);
  }

  // A later page sends what an earlier run cut, so it is taken off.
  get tokensSaved() {
    return this.of("tokens", "removed") - this.of("tokens", "paged");
  }
}

// A row's first count is its number of runs.
const runsIn = (chosenRows) => chosenRows.reduce((sum, row) => sum + row.values[0], 0);

// Makes a test of whether a row has such a count. It looks at each layout only once.
function hasCount(isWanted) {
  const wanted = new Set(layouts.filter((layout) => layout.names.some(isWanted)));
  return (row) => wanted.has(row.layout);
}
