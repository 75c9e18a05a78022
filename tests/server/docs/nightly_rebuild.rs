//! The nightly rebuild of docs/recipes.md loses no row. The commands come from the page's text,
//! and a list stands for the database's table.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::examples::{CLI_PROMPT, examples};
use crate::rig::{Client, Server, items};

struct Recipe {
    job: Vec<String>,
    writer: Vec<String>,
    reader: String,
}

/// The command without the example's items, which begin with `row:`.
fn without_rows(command: &str) -> String {
    let words = command.split(' ').take_while(|word| !word.contains("row:"));
    words.collect::<Vec<_>>().join(" ")
}

impl Recipe {
    fn read() -> Self {
        let mut blocks = examples("docs/recipes.md", CLI_PROMPT)
            .into_iter()
            .filter(|example| example.section.starts_with("Skip a database read"))
            .map(|example| example.commands.iter().map(|c| without_rows(c)).collect());
        let mut next = || -> Vec<String> { blocks.next().unwrap() };
        Self {
            job: next(),
            writer: next(),
            reader: next().remove(0),
        }
    }

    /// Runs the job, with `meanwhile` before and after each step, the read of the table included.
    fn rebuild(&self, client: &mut Client, table: &Table, mut meanwhile: impl FnMut(&mut Client)) {
        meanwhile(client);
        for command in &self.job {
            if command.ends_with("LINES") {
                let snapshot = table.lock().unwrap().join("\n");
                meanwhile(client);
                client.ok((command, snapshot));
            } else {
                client.ok(command);
            }
            meanwhile(client);
        }
    }

    /// A writer's step: 0 is its commit, and its commands follow.
    fn write(&self, client: &mut Client, table: &Table, row: &str, step: usize) {
        if step == 0 {
            return table.lock().unwrap().push(row.into());
        }
        let reply = client.show((&self.writer[step - 1], row));
        assert!(
            ["[0]", "[1]", "-ERR not found"].contains(&&*reply),
            "{reply}"
        );
    }

    /// The rows for which a reader would skip the database.
    fn hidden(&self, client: &mut Client, rows: &[String]) -> Vec<String> {
        let answers = client.ints((&self.reader, rows));
        let hidden = rows.iter().zip(answers).filter(|(_, answer)| *answer == 0);
        hidden.map(|(row, _)| row.clone()).collect()
    }

    /// Writes one row for each way in which a writer's three steps can fall among the job's, and
    /// gives those that are lost.
    fn lost_in_any_interleaving(&self, client: &mut Client) -> Vec<String> {
        let (table, gaps) = (Table::default(), self.job.len() + 2);
        let mut schedules = Vec::new();
        for commit in 0..gaps {
            for first in commit..gaps {
                schedules.extend((first..gaps).map(|second| [commit, first, second]));
            }
        }
        let mut gap = 0;
        self.rebuild(client, &table, |client| {
            for schedule in &schedules {
                for step in (0..3).filter(|&step| schedule[step] == gap) {
                    self.write(client, &table, &format!("{schedule:?}"), step);
                }
            }
            gap += 1;
        });
        let rows = table.into_inner().unwrap();
        assert_eq!((gap, rows.len()), (gaps, schedules.len()));
        self.hidden(client, &rows)
    }
}

type Table = Mutex<Vec<String>>;

#[test]
fn no_interleaving_loses_a_row_unless_the_writers_order_is_changed() {
    let server = Server::start();
    let (mut client, mut recipe) = (server.client(), Recipe::read());
    for night in ["the first build", "a rebuild"] {
        let lost = recipe.lost_in_any_interleaving(&mut client);
        assert!(lost.is_empty(), "{night} lost {lost:?}");
    }
    recipe.writer.reverse();
    assert!(!recipe.lost_in_any_interleaving(&mut client).is_empty());
}

#[test]
fn rebuilds_under_concurrent_writers_hide_no_row_and_drop_deleted_ones() {
    let server = Server::start();
    let (mut client, recipe) = (server.client(), Recipe::read());
    let deleted = items("deleted", 0..100);
    let table = Table::new(deleted.clone());
    recipe.rebuild(&mut client, &table, |_| {});
    assert!(recipe.hidden(&mut client, &deleted).is_empty());
    table.lock().unwrap().clear();

    let (rebuilds, acknowledged) = (AtomicUsize::new(0), Table::new(Vec::new()));
    thread::scope(|scope| {
        let write = |name: &'static str| {
            let mut client = server.client();
            // Go on until many rebuilds have overlapped with the writes.
            for n in (0..20_000).take_while(|&n| n < 200 || rebuilds.load(SeqCst) < 30) {
                let row = format!("{name}:{n}");
                (0..3).for_each(|step| recipe.write(&mut client, &table, &row, step));
                acknowledged.lock().unwrap().push(row);
            }
        };
        let writers = ["a", "b", "c"].map(|name| scope.spawn(move || write(name)));
        let mut check = |client: &mut Client| {
            let rows = acknowledged.lock().unwrap().clone();
            assert!(rows.is_empty() || recipe.hidden(client, &rows).is_empty());
        };
        while !writers.iter().all(|writer| writer.is_finished()) {
            recipe.rebuild(&mut client, &table, &mut check);
            rebuilds.fetch_add(1, SeqCst);
        }
        check(&mut client);
    });
    assert_eq!(recipe.hidden(&mut client, &deleted), deleted);
}
