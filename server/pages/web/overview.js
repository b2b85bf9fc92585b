// The first view: devices, jobs, misses, models and winners.

class Overview {
  totals = html('div.tiles');
  devices = new Table(DEVICE_COLUMNS, {
    ifEmpty: ['None has a compiler: try ', html('code', 'warptune doctor'), '.'],
  });
  jobs = new Table(JOB_COLUMNS, { step: 5 });
  misses = new Table(
    [
      numberColumn('Lookups', (miss) => miss.count, formatCount),
      numberColumn('Gain', (miss) => miss.gain, formatShare),
      numberColumn('Saving', (miss) => miss.saving_us, formatTime),
      problemColumn(() => false),
      DEVICE_COLUMN,
    ],
    { step: 5, ifEmpty: 'None: no lookup is waiting for a winner.' },
  );
  missCount = note();
  models = new Table(MODEL_COLUMNS, { step: 10 });
  modelsCard = card(
    'models',
    'Predictions',
    note('The share of the best speed, on problems that were held out'),
    this.models.element,
  );
  winners = new Table(
    [
      problemColumn(hasDetails),
      { title: 'Gain', style: 'number', key: gainOf, cell: gainCell },
      numberColumn('Time', (row) => row.time_us, formatTime),
      { title: 'Rate', style: 'number', cell: formatRate },
      {
        title: 'Winner',
        style: 'clipped.after-number',
        key: (row) => row.kernel,
        cell: winnerCell,
      },
      { ...DEVICE_COLUMN, cell: (row) => [DEVICE_COLUMN.cell(row), this.toolchainNote(row)] },
      TRIALS_COLUMN,
      numberColumn(
        'Latest',
        (row) => row.unix_ms,
        (unix_ms) => formatDate(unix_ms).replace(/ .*/, ''),
      ),
    ],
    { step: 50, sortedBy: 'Problem' },
  );
  omissions = html('div.stack.tight');
  filter = html('input', {
    type: 'search',
    'aria-label': 'Filter',
    placeholder: 'Filter, such as: gemm bf16 M=4096',
  });
  element = html(
    'div.stack',
    { hidden: '' },
    this.totals,
    card('devices', 'Devices', null, this.devices.element),
    html(
      'div.columns',
      card('jobs', 'Jobs', null, this.jobs.element),
      card('misses', 'Most valuable misses', this.missCount, this.misses.element),
    ),
    this.modelsCard,
    card('winners', 'Winners by shape', this.filter, this.omissions, this.winners.element),
  );

  listing = null;
  loaded = null; // what `listing` is the answer to
  asked = null;
  isPartial = false; // whether the daemon has more problems than it lists
  toolchains = new Map(); // of each device

  // `refresh` is called when the daemon has to do the filtering.
  constructor(refresh) {
    let timer = 0;
    this.filter.addEventListener('input', () => {
      const filter = this.filter.value;
      history.replaceState(null, '', `#${filter && new URLSearchParams({ filter })}`);
      this.showWinners();
      clearTimeout(timer);
      if (this.isPartial) timer = setTimeout(refresh, 200);
    });
  }

  setFilter(text) {
    if (text === this.filter.value) return;
    this.filter.value = text;
    if (this.listing) this.showWinners();
  }

  async refresh(status) {
    await this.loadListing(status.position);
    this.devices.show(status.devices);
    const hasEnded = (job) => job.state !== 'running' && job.state !== 'queued';
    this.jobs.ifEmpty = status.has_daemon ? 'The daemon has had none.' : 'No daemon was running.';
    this.jobs.show([
      ...status.jobs.filter((job) => !hasEnded(job)),
      ...status.jobs.filter(hasEnded).reverse(),
    ]);
    const { rows, count } = status.misses;
    this.misses.show(rows);
    this.models.show(status.models);
    this.modelsCard.hidden = status.models.length === 0;
    fill(
      this.missCount,
      count > rows.length && [
        `The first ${rows.length} of ${formatCount(count)}; `,
        html('code', 'warptune misses'),
        ' lists all',
      ],
    );
    this.element.hidden = false;
  }

  async loadListing(position) {
    const filter = this.isPartial ? this.filter.value : '';
    const question = `${position} ${filter}`;
    if (question === this.loaded) return;
    const asked = this.asked = Symbol();
    const text = await load(filter ? `problems?${new URLSearchParams({ filter })}` : 'problems');
    if (asked !== this.asked) return;
    this.listing = JSON.parse(text);
    this.loaded = question;
    for (const { device, toolchain } of this.listing.rows) {
      this.toolchains.set(device, (this.toolchains.get(device) ?? new Set()).add(toolchain));
    }
    this.showWinners();
    if (filter) return;
    this.isPartial = IS_LIVE && this.listing.rows.length < this.listing.about.stored;
    if (this.isPartial && this.filter.value) await this.loadListing(position);
  }

  // It is named only where it tells rows apart.
  toolchainNote({ device, toolchain }) {
    return this.toolchains.get(device).size > 1 && note(shorten(toolchain, 36));
  }

  showWinners() {
    const { about, rows } = this.listing;
    const admitted = rows.filter(filterOf(this.filter.value));
    this.winners.ifEmpty = about.stored > 0 ? 'No problem matches.' : [
      'Nothing has been tuned yet. Try ',
      html('code', 'warptune tune gemm --shape 512x512x512'),
      '.',
    ];
    this.winners.show(admitted);
    this.filter.hidden = this.totals.hidden = about.stored === 0;
    fill(this.omissions, omissionsOf(this.listing));
    fill(this.totals, totalsOf(this.listing));
  }
}

function totalsOf({ about, rows }) {
  const gains = rows.filter((row) => !row.emulated).map(gainOf).filter(Boolean);
  const mean = Math.exp(gains.reduce((sum, gain) => sum + Math.log(gain), 0) / gains.length);
  const listed = rows.length < about.chosen ? ' listed' : '';
  const won = rows.filter((row) => row.kernel != null).length;
  const greatest = gains.reduce((a, b) => Math.max(a, b), 0);
  return [
    tile('Problems', formatCount(about.chosen), `${formatCount(won)}${listed} with a winner`),
    tile('Trials', formatCount(about.trials), `${formatCount(about.failed)} failed`),
    tile(
      'Mean gain over the default',
      formatRatio(mean || null),
      `geometric, of ${plural(gains.length, 'measured winner')}`,
    ),
    tile(
      'Greatest gain',
      formatRatio(greatest || null),
      `${formatCount(gains.filter((gain) => gain >= 1.1).length)} gained 10% or more`,
    ),
  ];
}

// Says what is missing, and how to get it.
function omissionsOf({ about, rows }) {
  const flag = (text) => html('code', text);
  const detailed = rows.filter(hasDetails).length;
  const choice = `${about.template} ${about.filter}`.trim();
  return [
    !IS_LIVE && choice &&
    note(
      'This file has only ',
      flag(choice),
      `: ${formatCount(about.chosen)} of the home's ${plural(about.stored, 'problem')}.`,
    ),
    rows.length < about.chosen && note(
      `Only the latest ${formatCount(rows.length)} of ${
        plural(about.chosen, 'problem')
      } are listed. `,
      IS_LIVE
        ? 'The filter searches all of them.'
        : [flag('--problems N'), ' lists more, and ', flag('--filter WORDS'), ' others.'],
    ),
    detailed < rows.length && note(
      `Only the latest ${formatCount(detailed)} have their charts in this file. `,
      flag('--details N'),
      ' adds more, and ',
      flag('--filter WORDS'),
      ' chooses others.',
    ),
  ];
}
