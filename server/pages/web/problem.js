// The view of one problem.

class ProblemView {
  element = html('div.stack');
  position = null;
  text = undefined;
  isSettled = false;
  choices = { kernel: null, openLogs: new Set() }; // They outlast a live page's redrawing.

  constructor(key) {
    this.key = key;
  }

  async refresh(status) {
    if (status.position === this.position && this.isSettled) return;
    const text = await load(`problem/${encodeURIComponent(this.key)}`);
    this.position = status.position;
    if (text === this.text) return;
    this.text = text;
    const problem = JSON.parse(text);
    this.isSettled = !problem?.roof?.measurable;
    const back = html('p', html('a', { href: '#' }, '← All problems'));
    fill(this.element, problem ? problemSections(problem, this.choices, back) : [back, absence()]);
    if (problem && this.element.isConnected) {
      document.title = `${problem.template} ${problem.shape} ${problem.dtype} · warptune`;
    }
  }
}

function absence() {
  if (IS_LIVE) return html('p.banner', 'This home has no such problem.');
  return html(
    'p.banner',
    "This problem's charts are not in this file. Write it again with ",
    html('code', '--filter WORDS'),
    ' or ',
    html('code', '--details N'),
    '.',
  );
}

function problemSections(problem, choices, back) {
  const { trials } = problem;
  const facts = [
    problem.options,
    problem.device,
    problem.toolchain,
    problem.dtype && `${problem.cache} cache`,
  ];
  return [
    html(
      'div.stack.tight',
      html('div.heading', html('h1', problemCell({ ...problem, options: '' }, false)), back),
      html('p.muted', facts.filter(Boolean).map((fact, i) => [i > 0 && ' · ', html('span', fact)])),
    ),
    caveatsOf(problem).filter(Boolean).map((text) => html('p.banner', text)),
    problemTiles(problem),
    html('div.columns.thirds', progressCard(problem), spreadCard(problem), rooflineCard(problem)),
    effectsCard(problem, choices),
    html(
      'div.columns',
      raceCard(problem),
      card('fastest', 'Fastest trials', null, timedTable(trials.fastest, 'None was timed.')),
    ),
    failuresCard(problem, choices.openLogs),
  ];
}

function caveatsOf({ emulated, stale, trials }) {
  return [
    emulated &&
    'This ran on the emulator. Its times count instructions, and say nothing of a real GPU.',
    stale && "The winner's kernel has changed since this race, so it is no longer an exact match.",
    trials.left_out > 0 &&
    `The charts leave out ${
        plural(trials.left_out, 'trial')
      }: those of other versions of a kernel` +
      (trials.kernels_left_out > 0
        ? `, and of the ${plural(trials.kernels_left_out, 'slowest kernel')}.`
        : '.'),
  ];
}

function problemTiles(problem) {
  const { trials, race } = problem;
  const failed = trials.failures.reduce((sum, { count }) => sum + count, 0);
  const won = race.length > 0;
  const standing = race[0]?.is_default
    ? 'the default held'
    : `of ${plural(race.length, 'finalist')}`;
  return html(
    'div.tiles',
    tile(
      'Winner',
      won ? shorten(problem.kernel, 40) : '–',
      won ? standing : 'no race has been won',
    ),
    tile(
      'Time',
      formatTime(problem.time_us),
      race[0]?.spread_us && `spread ${formatTime(race[0].spread_us)}`,
    ),
    tile(
      'Gain over the default',
      formatRatio(gainOf(problem)),
      problem.default_us && `which takes ${formatTime(problem.default_us)}`,
    ),
    tile('Rate', formatRate(problem), shareOfRoof(problem)),
    tile('Trials', formatCount(trials.count), `${formatCount(failed)} failed`),
  );
}

// A row with the first one's kernel shows only the settings that differ.
function timedTable(rows, ifEmpty, marks = () => null) {
  const best_us = rows[0]?.time_us;
  const first = new Set(settingsOf(rows[0]?.config ?? ''));
  const described = (row) => {
    if (row === rows[0] || row.kernel !== rows[0].kernel) return candidateText(row);
    const changes = settingsOf(row.config).filter((setting) => !first.has(setting)).join(' ');
    const text = changes ? ['with ', html('code', changes)] : 'the same again';
    return html('span', { title: formatConfig(row.config) }, text);
  };
  const columns = [
    { title: 'Configuration', style: 'wide', cell: (row) => [marks(row), described(row)] },
    { title: 'Time', style: 'number', cell: (row) => formatTime(row.time_us) },
    { title: 'Spread', style: 'number', cell: (row) => formatTime(row.spread_us) },
    {
      title: 'Ratio',
      style: 'number',
      cell: (row) => formatRatio(best_us && row.time_us && row.time_us / best_us),
    },
  ];
  return new Table(columns, { ifEmpty }).show(rows);
}

function raceCard({ race }) {
  const marks = (
    row,
  ) => [row === race[0] && [tag('winner', 'good'), ' '], row.is_default && [tag('default'), ' ']];
  return card(
    'race',
    'The deciding race',
    null,
    timedTable(race, 'There is none.', marks),
    race.length > 0 &&
      note(
        'Trials only guide the search. Finalists are timed again in turn, and the ',
        'incumbent or the default stays unless it clearly loses.',
      ),
  );
}
