//! Tuple files: our text form, and the YAML, JSON, JSON Lines and CSV of OpenFGA's command line.

use std::path::Path;

use sayso_policy::{Problem, Tuple, TupleCondition, json};

use super::text::extension;
use super::{Text, yaml};

const COLUMNS: [&str; 8] = [
    "user_type",
    "user_id",
    "user_relation",
    "relation",
    "object_type",
    "object_id",
    "condition_name",
    "condition_context",
];
const ELSEWHERE: &str = "mend it or, if it is meant, put the tuple in a YAML file";
const REQUIRED: [&str; 5] = ["user_type", "user_id", "relation", "object_type", "object_id"];

pub(super) fn has_one_to_a_line(path: &Path) -> bool {
    matches!(&*extension(path), "txt" | "jsonl" | "ndjson")
}

/// Hands over each tuple, and gives the problems: the file's own, and those that `take` finds.
pub(super) fn read(file: &Text, mut take: impl FnMut(Tuple) -> Result<(), Problem>) -> Vec<Problem> {
    let lines: Box<dyn Iterator<Item = (usize, Result<Tuple, Problem>)>> = match extension(&file.path)
        .as_str()
    {
        "txt" => Box::new(
            filled_lines(file).filter(|(_, line)| !line.starts_with('#')).map(|(at, line)| (at, text(line))),
        ),
        "jsonl" | "ndjson" => Box::new(filled_lines(file).map(|(at, line)| (at, json_line(line)))),
        "csv" => match csv_rows(file) {
            Ok(rows) => Box::new(rows),
            Err(problem) => {
                Box::new([(filled_lines(file).next().map_or(1, |(at, _)| at), Err(problem))].into_iter())
            }
        },
        "json" if let Some(items) = super::json::items(file) => {
            let as_yaml = |item: &str| yaml::parse(&file.with(item.into()));
            Box::new(
                items.map(move |(at, item)| (at, super::json::parse(item).map_or_else(|| as_yaml(item), Ok))),
            )
        }
        "yaml" | "yml" | "json" => {
            let mut problems: Vec<_> = match yaml::parse::<Option<Vec<Tuple>>>(file) {
                Ok(tuples) => (tuples.into_iter().flatten().enumerate())
                    .filter_map(|(at, tuple)| Some(take(tuple).err()?.within(at)))
                    .collect(),
                Err(problem) => vec![problem],
            };
            yaml::place(file, &mut problems);
            return problems;
        }
        other => {
            let known = ["txt", "csv", "json", "jsonl", "yaml"];
            Box::new([(1, Err(Problem::unknown("kind of tuple file", other, known)))].into_iter())
        }
    };
    lines.filter_map(|(line, tuple)| Some(tuple.and_then(&mut take).err()?.at(file.line(line)))).collect()
}

fn filled_lines(file: &Text) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(file.text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// A tuple holds no space, so ` #` can only start a comment.
fn text(line: &str) -> Result<Tuple, Problem> {
    let tuple = match line.split_once(char::is_whitespace) {
        Some((tuple, rest)) if rest.trim_start().starts_with("# ") => tuple,
        _ => line,
    };
    match tuple.ends_with([',', ';']) {
        true => {
            Err(Problem::new("the line ends in a separator, which would be part of the id").help(ELSEWHERE))
        }
        false => tuple.parse(),
    }
}

fn json_line(line: &str) -> Result<Tuple, Problem> {
    if let Some(tuple) = super::json::parse(line) {
        return Ok(tuple);
    }
    if line.starts_with('[') {
        return Err(
            Problem::new("this is a list, where each line is one tuple").help("name the file `.json`")
        );
    }
    let tuple = json::parse(line.as_bytes()).and_then(serde_json::from_value);
    tuple.map_err(|error| Problem::new(error.to_string().replace(" at line 1 column", " at column")))
}

fn csv_rows(file: &Text) -> Result<impl Iterator<Item = (usize, Result<Tuple, Problem>)>, Problem> {
    // No column's name holds one of these, so the header says which the spreadsheet chose.
    let header = filled_lines(file).next().map_or("", |(_, line)| line);
    let delimiter = header.bytes().find(|byte| b",;\t|".contains(byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).trim(csv::Trim::All).has_headers(false).flexible(true);
    let records = reader.from_reader(file.text.as_bytes()).into_records().map_while(Result::ok);
    let mut records = records.filter(|record| record.iter().any(|cell| !cell.is_empty())).peekable();

    let names: Vec<String> =
        records.next().iter().flatten().map(|name| name.to_lowercase().replace([' ', '-'], "_")).collect();
    for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        if !COLUMNS.contains(&name.as_str()) {
            return Err(Problem::unknown("column", name, COLUMNS));
        }
        if names.iter().skip(at + 1).any(|other| other == name) {
            return Err(Problem::new(format!("the column `{name}` is repeated")));
        }
    }
    if let Some(lacking) =
        REQUIRED.iter().find(|wanted| !names.is_empty() && !names.iter().any(|name| name == *wanted))
    {
        return Err(Problem::new(format!("the column `{lacking}` is missing")));
    }
    // The reader places a record at the first of the blank lines before it.
    let line = |at: &csv::Position| {
        let rest = file.text.bytes().skip(at.byte() as usize);
        at.line() as usize + rest.take_while(|&byte| byte == b'\n').count()
    };
    Ok(records.map(move |record| (record.position().map_or(1, line), csv_row(&names, &record))))
}

fn csv_row(names: &[String], record: &csv::StringRecord) -> Result<Tuple, Problem> {
    if record
        .iter()
        .enumerate()
        .any(|(at, cell)| !cell.is_empty() && names.get(at).is_none_or(String::is_empty))
    {
        return Err(Problem::new("the row has a value under no column")
            .help("put quotes around a value that holds a comma"));
    }
    let cell = |wanted: &str| {
        names.iter().zip(record).find(|(name, _)| *name == wanted).map_or("", |(_, cell)| cell)
    };
    if let Some(empty) = REQUIRED.iter().find(|name| cell(name).is_empty()) {
        return Err(Problem::new(format!("`{empty}` is empty")));
    }
    let ids = ["user_id", "object_id"].map(cell);
    if let Some(id) = ids.iter().find(|id| is_rounded(id)) {
        let message =
            format!("the id `{id}` looks like a number that a spreadsheet has rounded or rewritten");
        return Err(Problem::new(message).help(ELSEWHERE));
    }
    // The reader takes a quote for one only at the very start of a cell.
    if let Some(id) = ids.iter().find(|id| id.starts_with('"')) {
        return Err(
            Problem::new(format!("the id `{id}` starts with a quote, as after a space")).help(ELSEWHERE)
        );
    }
    let userset = Some(cell("user_relation")).filter(|name| !name.is_empty()).map(|name| format!("#{name}"));
    let subject = format!("{}:{}{}", cell("user_type"), cell("user_id"), userset.unwrap_or_default());
    let object = format!("{}:{}", cell("object_type"), cell("object_id")).parse()?;
    let tuple = Tuple::new(object, cell("relation"), subject.parse::<sayso_policy::SubjectRef>()?)?;
    let context = match (cell("condition_name"), cell("condition_context")) {
        ("", "") => return Ok(tuple),
        ("", _) => return Err(Problem::new("`condition_context` is given without `condition_name`")),
        (_, "") => Ok(json::Object::new()),
        (_, context) => json::parse(context.as_bytes()).and_then(json::object),
    };
    let context = context
        .map_err(|error| Problem::new(format!("`condition_context` is not a JSON object: {error}")))?;
    Ok(tuple.with_condition(Some(TupleCondition { name: cell("condition_name").into(), context })))
}

/// Like `1.23457E+15` or `1001.0`. A ban on that would be a ban on nobody.
fn is_rounded(id: &str) -> bool {
    (id.contains("E+") || id.ends_with(".0")) && id.replace(',', ".").parse::<f64>().is_ok()
}
