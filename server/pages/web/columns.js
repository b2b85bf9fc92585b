// The columns and cells of the overview's tables.

function problemCell(row, isLinked) {
  const name = [html('span', row.template), ' ', html('span', row.shape), ' ', row.dtype];
  return [
    isLinked ? html('a', { href: `#problem=${encodeURIComponent(row.key)}` }, name) : name,
    row.options && [' ', html('code', row.options)],
    row.emulated &&
    [' ', tag('emulated', 'warn', 'Its times count instructions, and measure nothing')],
  ];
}

function hasDetails(row) {
  return IS_LIVE || isInFile(`problem/${row.key}`);
}

function problemColumn(isLinked) {
  const key = (row) => `${row.template} ${row.dtype} ${row.shape} ${row.options}`;
  return { title: 'Problem', style: 'wide', key, cell: (row) => problemCell(row, isLinked(row)) };
}

const DEVICE_COLUMN = {
  title: 'Device',
  key: (row) => `${row.device} ${row.toolchain}`,
  cell: (row) =>
    html('span.whole.muted', { title: `${row.device}, ${row.toolchain}` }, shorten(row.device, 36)),
};

function ceilingsCell({ emulated, survey }) {
  if (emulated) return tag('emulated', 'warn');
  if (!survey) return html('span.muted', 'not measured');
  const item = (ceiling) => [
    html('span.whole', html('span.muted', `${ceilingName(ceiling)} `), formatCeiling(ceiling)),
    '\u2003 ',
  ];
  return survey.ceilings.filter((ceiling) => ceiling.per_s > 0).map(item);
}

const DEVICE_COLUMNS = [
  { title: 'Device', style: 'whole', cell: (device) => device.id },
  { title: 'Name', style: 'wide', cell: ({ name, key }) => [name, html('div', html('code', key))] },
  { title: 'Units', style: 'number', cell: (device) => device.units },
  { title: 'Memory', style: 'number', cell: (device) => withUnit(device.memory_bytes, SIZE_UNITS) },
  { title: 'Toolchain', style: 'wide.after-number', cell: (device) => device.toolchain },
  { title: 'Measured ceilings', style: 'wide', cell: ceilingsCell },
];

function fractionColumn(title, key) {
  return numberColumn(title, key, (fraction) => (fraction ?? 0).toFixed(3));
}

const MODEL_COLUMNS = [
  { title: 'Template', style: 'wide', cell: (model) => model.template },
  { title: 'Device', cell: (model) => html('span.whole.muted', shorten(model.device, 36)) },
  numberColumn('Problems', (model) => model.problems, formatCount),
  numberColumn('Held out', (model) => model.held_out, formatCount),
  fractionColumn('Model', (model) => model.model_fraction),
  fractionColumn('Nearest winner', (model) => model.nearest_fraction),
  {
    title: 'Lookups',
    style: 'after-number',
    cell: (model) => model.in_use ? tag('use the model', 'good') : tag('use the nearest'),
  },
];

const JOB_TONES = {
  running: 'accent',
  queued: 'muted',
  done: 'good',
  failed: 'bad',
  cancelled: 'warn',
};

function progressCell(job) {
  const state = tag(job.state, JOB_TONES[job.state], job.background ? 'In the background' : null);
  if (job.state !== 'running') {
    return [state, job.elapsed_s && ` in ${formatDuration(job.elapsed_s)}`];
  }
  const share = job.remaining_s && job.elapsed_s / (job.elapsed_s + job.remaining_s);
  const left = job.remaining_s ? `, ${formatDuration(job.remaining_s)} left` : '';
  return [state, ' ', job.remaining_s && meter(share), note(job.phase, left)];
}

function trialsCell({ trials, failed }) {
  return [
    failed > 0 && html('span.bad.note', `${formatCount(failed)} failed of `),
    formatCount(trials),
  ];
}

const TRIALS_COLUMN = {
  title: 'Trials',
  style: 'number',
  key: (row) => row.trials,
  cell: trialsCell,
};

const JOB_COLUMNS = [
  {
    title: 'Job',
    style: 'whole',
    cell: (job) => [job.id, html('span.muted', ` ${job.device_id}`)],
  },
  {
    title: 'Problem',
    style: 'wide',
    cell: (job) => [
      problemCell(job, job.trials > 0 && hasDetails(job)),
      job.state === 'failed' && html('p.note.bad', { title: job.error }, shorten(job.error, 160)),
    ],
  },
  { title: 'Progress', style: 'whole', cell: progressCell },
  { title: 'Trials', style: 'number', cell: trialsCell },
  { title: 'Best', style: 'number', cell: (job) => formatTime(job.best_us) },
];

function gainCell(row) {
  const gain = gainOf(row);
  if (gain === null) return '–';
  return [formatRatio(gain), ' ', meter(1 - 1 / gain, row.emulated ? 'muted' : 'good')];
}

function winnerCell(row) {
  if (row.kernel == null) return html('span.muted', 'none');
  const why = 'The kernel has changed since, so this is no longer an exact match';
  return [
    row.stale && [tag('stale', 'warn', why), ' '],
    html('span', { title: formatConfig(row.config) }, candidateText(row)),
  ];
}
