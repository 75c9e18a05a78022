//! Items from a column of a CSV file.

use crate::program::User;
use crate::text::{filter_from, refuses};

const CLEAN: &str = "\
id,email,name
1,alice@example.com,Alice
2,\"zoë@example.com\",\"Müller, \"\"Zoë\"\"\"
3,bob@example.com,\"two
lines\"
";

#[test]
fn every_way_of_saving_gives_the_filter_of_the_column() {
    let expected = filter_from("alice@example.com\nzoë@example.com\nbob@example.com\n", "");
    let ways = [
        CLEAN.into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace("email", " EMail "),
        CLEAN.replace("2,\"", "2, \""),
        CLEAN.replace("Alice\n", "Alice,,\n,,\n\n"),
        CLEAN.replace("2,", "\u{feff}id,email,name\n2,"),
        format!("\u{feff}{}", CLEAN.trim_end()),
        format!("Email\n\n{CLEAN}"),
        format!("Users of 2027,,\n,,\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("{}{CLEAN}", "\n".repeat(100)),
    ];
    for text in ways {
        for column in ["--column email", "--column 2"] {
            assert!(filter_from(&text, column) == expected, "{column}: {text}");
        }
    }
    let (_, rows) = CLEAN.split_once('\n').unwrap();
    assert!(filter_from(rows, "--column 2 --no-header") == expected);
    assert!(filter_from("url\na,b\n\"c\"\n", "--column url") == filter_from("a,b\nc\n", ""));
}

#[test]
fn rows_are_printed_whole_under_their_header() {
    let user = User::offline();
    user.pipe("add -f made", "zoë@example.com\nbob@example.com\n")
        .exits(0);
    user.write("users", CLEAN);
    let (header, rows) = CLEAN.split_once("1,alice@example.com,Alice\n").unwrap();
    let ran = user.run("check -f made --column 2 users users");
    let ran = ran.exits(0).says("Took the column under \"email\"");
    assert_eq!(ran.out, format!("{header}{rows}{rows}"));
}

#[test]
fn quoted_line_ends_may_fall_across_blocks() {
    let user = User::offline();
    let row = |n| format!("\"a\n\n\nnote\",{n}\n");
    let text = format!("note,id\n{}", String::from_iter((0..150_000).map(row)));
    let ran = user.pipe("add -f made --column id --new --error 1e-9", &text);
    assert!(ran.exits(0).out == text);
    refuses(
        format!("{text}x,1,2\n"),
        "--column id",
        "line 600002 of input",
    );
    let last = user.pipe("check -f made --column id --from-line 599998", &text);
    assert_eq!(last.out, format!("note,id\n{}", row(149_999)));
}

#[test]
fn what_is_unclear_is_named() {
    refuses(CLEAN, "--column mail", "no column is named \"mail\"").says("id, email, name");
    refuses(CLEAN, "--column 4", "there is no column 4");
    refuses(
        "a,A\n1,2\n".replace('a', "A"),
        "--column a",
        "several columns",
    );
    refuses("a,b;c\n1,5;2\n", "--column 2", "give --separator");
    refuses(
        "id,url\n1,a\n2,a,b\n",
        "--column url",
        "line 3 of input: the row has 3 cells",
    );
    refuses(
        "id,url\n1,a\n2,\"b\n3,c\n",
        "--column url",
        "line 3 of input: a quote opens",
    );
    let unclosed = format!("id,url\n1,\"a\n{}", "2,b\n".repeat(1 << 20));
    refuses(unclosed, "--column url", "line 2 of input: a quote opens");
    refuses(
        b"id,caf\xe9\n1,a\n",
        "--column id",
        "line 1 of input: the text is not UTF-8",
    );
    let told = filter_from("a,b;c\n1,5;2\n", "--column 2 --separator ;");
    assert!(told == filter_from("2\n", ""));
}

#[test]
fn empty_cells_at_the_end_do_not_turn_rows_into_a_title() {
    for (text, column, items) in [
        ("id,email\n1,a@x,\n2,b@x,\n3,c@x,\n", "2", "a@x\nb@x\nc@x\n"),
        (
            "email,\na@x,\nb@x,\nc@x,note\nd@x,\n",
            "1",
            "a@x\nb@x\nc@x\nd@x\n",
        ),
        (
            "id,type\n1,a\n2,b\n3,type,\n4,c\n",
            "type",
            "a\nb\ntype\nc\n",
        ),
        ("Email,\nid,email\n1,a@x\n", "email", "a@x\n"),
        ("Email\nemail,\na@x,\n", "email", "a@x\n"),
    ] {
        let found = filter_from(text, &format!("--column {column}"));
        assert!(found == filter_from(items, ""), "{text}");
    }
}

#[test]
fn the_summary_counts_the_rows_before_the_header() {
    let user = User::offline();
    for column in ["email", "2"] {
        let add = format!("add -f made --column {column}");
        user.pipe(&add, format!("Users\n\nOf 2027,,\n{CLEAN}"))
            .exits(0)
            .says("Skipped 2 rows before the header.");
        assert!(!user.pipe(&add, CLEAN).exits(0).err.contains("Skipped"));
    }
}

#[test]
fn an_open_quote_is_not_closed_by_a_later_cell() {
    let text = "id,name\n1,\"alice\n2,bob\n3,\"carol\"\n4,dave\n";
    for column in ["--column name", "--column 1"] {
        refuses(text, column, "line 2 of input: a quote opens");
    }
    refuses(
        "id,\"name\n1,bob\n2,\"carol\"\n3,dave\n",
        "--column id",
        "line 1 of input: a quote opens",
    );
    let sound = "id,a,b\n1,\"two\n\"\"lines\"\"\" ,5\" nail\n2,\"one\" line,\n";
    assert!(filter_from(sound, "--column id") == filter_from("1\n2\n", ""));
}
