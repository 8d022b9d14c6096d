//! SWIM: a job a line, with its name, its time, the gap before it, and three counts of bytes.

use std::time::Duration;

use csv::{ReaderBuilder, StringRecord, Trim};
use heddle_config::Diagnostic;

use super::{Import, LONGEST, Source, USUAL_TASK_TIME, app, size, tasks};
use crate::scenario::TaskGroup;
use crate::what_if::Options;
use crate::what_if::setup::Basis;

const COLUMNS: [&str; 6] = [
    "job name",
    "submission time",
    "gap since the last job",
    "input size",
    "shuffle size",
    "output size",
];
const BLOCK: u64 = 128 << 20;
const BYTES_A_REDUCE: u64 = 1 << 30;
/// MiB, as MapReduce has by default.
const TASK_MEMORY: i64 = 1024;
const AM_MEMORY: i64 = 1536;
const USERS: u32 = 10;
/// The part of a full block's time that even an empty task takes.
const START_UP: f64 = 1.0 / 6.0;

/// A spreadsheet writes a large number with an exponent.
fn whole(field: &str) -> Option<u64> {
    let number: f64 = field
        .parse()
        .ok()
        .filter(|_| !field.contains('.') || field.contains(['e', 'E']) || field.ends_with(".0"))?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}

/// Each job's name and five numbers.
fn rows(
    source: &Source,
    assumptions: &mut Vec<String>,
) -> Result<Vec<(String, [u64; 5])>, Diagnostic> {
    let layout = format!("a SWIM trace has six columns between tabs: {}", COLUMNS.join(", "));
    let has_columns = |mark: &u8| {
        source
            .text
            .lines()
            .take(100)
            .any(|line| line.split(char::from(*mark)).count() >= COLUMNS.len())
    };
    let Some(delimiter) = b"\t;,".iter().copied().find(has_columns) else {
        let problem = "is no scenario (*.toml), capture, Rumen trace, SLS trace or SWIM trace";
        return Err(source.error(problem).help(layout));
    };
    let mut reader = ReaderBuilder::new();
    reader
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .trim(Trim::All);
    let (mut rows, mut headings) = (Vec::new(), 0);
    for record in reader.from_reader(source.text.as_bytes()).records() {
        let record: StringRecord = record.map_err(|error| source.error(error.to_string()))?;
        let wrong = |problem: String| {
            // The reader's position is from before any blank lines.
            let start = record.position().map_or(0, |position| position.byte() as usize);
            let start =
                source.text.len() - source.text[start..].trim_start_matches(['\r', '\n']).len();
            source.error_on(source.text[..start].matches('\n').count() + 1, problem).help(&layout)
        };
        if record.iter().all(str::is_empty) {
            continue;
        }
        if rows.is_empty() && !record.iter().skip(1).any(|field| whole(field).is_some()) {
            headings += 1;
            continue;
        }
        let mut numbers = [0; 5];
        for (index, number) in (1..).zip(&mut numbers) {
            let (column, field) = (COLUMNS[index], record.get(index).unwrap_or_default());
            *number = whole(field).ok_or_else(|| match field {
                "" => wrong(format!("this job has no {column}")),
                _ => wrong(format!(
                    "the {column} is {field:.40?}, not a whole number in plain digits"
                )),
            })?;
        }
        if ["total", "totals", "sum", "grand total"].contains(&&*record[0].to_lowercase()) {
            return Err(wrong("this is a sum of the jobs, not a job; remove it".to_owned()));
        }
        if numbers[1] > numbers[0] {
            return Err(wrong(
                "the gap is longer than the submission time, so the columns are out of order"
                    .to_owned(),
            ));
        }
        rows.push((record[0].to_owned(), numbers));
    }
    if headings > 0 {
        assumptions
            .push("The heading is skipped, and the columns are read in SWIM's order.".to_owned());
    }
    Ok(rows)
}

/// Tasks that share `bytes` evenly, each with at most `most`.
fn stage(bytes: u64, most: u64, block_time: Duration) -> TaskGroup {
    let count = bytes.div_ceil(most).max(1);
    let blocks = bytes as f64 / count as f64 / BLOCK as f64;
    let time = block_time.min(LONGEST).mul_f64(START_UP + (1.0 - START_UP) * blocks);
    let time = Duration::from_secs((time.as_secs_f64().round() as u64).max(1));
    tasks(u32::try_from(count).unwrap_or(u32::MAX), size(TASK_MEMORY, 1), time)
}

pub fn read(source: &Source, basis: &Basis, options: &Options) -> Result<Import, Diagnostic> {
    let mut import = Import::default();
    let block_time = options.task_time.unwrap_or(USUAL_TASK_TIME);
    let users = options.users.unwrap_or(USERS).max(1) as usize;
    let mut leaves: Vec<&str> = basis.leaves.iter().map(|leaf| leaf.as_str()).collect();
    if leaves.is_empty() {
        leaves.push("default");
    }
    let queues = if options.queues.is_empty() { leaves.len() } else { options.queues.len() };
    for (index, (name, numbers)) in rows(source, &mut import.assumptions)?.into_iter().enumerate() {
        let [at, _, input, shuffle, output] = numbers;
        // Counted by rounds of the queues, so that every user has jobs in every queue.
        let user = format!("user{}", index / queues % users + 1);
        let (queue, master) = (leaves[index % leaves.len()], size(AM_MEMORY, 1));
        let mut job = app(name, Duration::from_secs(at), &user, queue, Some(master));
        job.tasks.push(stage(input, BLOCK, block_time));
        if shuffle > 0 {
            let mut reduces = stage(shuffle.saturating_add(output), BYTES_A_REDUCE, block_time);
            reduces.pace.follows = 1;
            job.tasks.push(reduces);
        }
        import.apps.push(job);
    }
    import.assumptions.extend([
        "A job has one map for each 128 MiB of input and, if it shuffles, one reduce for each GiB of shuffle and output. The reduces start when the maps are done.".to_owned(),
        format!(
            "A task asks for {TASK_MEMORY} MiB and 1 vcore. One of 128 MiB takes {} (--task-time), of which a sixth is its start and the rest grows with its bytes.",
            humantime::format_duration(block_time),
        ),
        format!("The jobs belong to user1 to user{users} in turn (--users)."),
    ]);
    if options.am_memory.is_none() {
        import.assumptions.push(format!("Every AM asks for {AM_MEMORY} MiB (--am-memory)."));
    }
    if options.queues.is_empty() {
        import.assumptions.push(
            "The jobs go to the leaf queues of the first configuration in turn (--queues)."
                .to_owned(),
        );
    }
    Ok(import)
}
