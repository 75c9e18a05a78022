//! Checks raw replies, after the clock has stopped.

/// The answers in some replies. An error reply stops the benchmark.
#[derive(Default, Clone, Copy, Debug)]
pub struct Tally {
    /// Positive integers, RESP3's true, and the `1`s in strings.
    pub ones: u64,
    /// Other integers, RESP3's false, and the `0`s in strings.
    pub zeros: u64,
}

/// What the answers for a run of items must be.
#[derive(Clone, Copy, Debug)]
pub enum Expect {
    /// Present items.
    AllOnes,
    /// Adds of new items: all but the false positives.
    MostlyOnes,
    /// Absent items: all but the false positives.
    MostlyZeros,
    NoError,
}

impl Tally {
    pub fn of(mut replies: &[u8]) -> Tally {
        let mut tally = Tally::default();
        while !replies.is_empty() {
            replies = tally.count(replies).expect("a reply was cut short");
        }
        tally
    }

    /// Counts the first reply and returns what follows it, or `None` if it is incomplete.
    pub fn count<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let end = bytes.iter().position(|&byte| byte == b'\n')?;
        let (line, mut rest) = (&bytes[1..end - 1], &bytes[end + 1..]);
        let length = || {
            str::from_utf8(line)
                .ok()
                .and_then(|n| n.parse::<usize>().ok())
        };
        match (bytes[0], line) {
            (b':', [b'1'..=b'9', ..]) | (b'#', b"t") => self.ones += 1,
            (b':' | b'#', _) => self.zeros += 1,
            (b'+' | b',' | b'_', _) | (b'$' | b'*', b"-1") => {}
            (b'$', _) => {
                let (string, after) = rest.split_at_checked(length()? + 2)?;
                let count = |digit| string.iter().filter(|&&byte| byte == digit).count() as u64;
                self.ones += count(b'1');
                self.zeros += count(b'0');
                rest = after;
            }
            (kind @ (b'*' | b'%'), _) => {
                for _ in 0..length()? * if kind == b'%' { 2 } else { 1 } {
                    rest = self.count(rest)?;
                }
            }
            _ => panic!("the server replied {}", bytes[..end - 1].escape_ascii()),
        }
        Some(rest)
    }

    pub fn check(self, expect: Expect, items: usize) {
        let (items, tenth) = (items as u64, items as u64 / 10);
        let sound = match expect {
            Expect::AllOnes => self.ones == items,
            Expect::MostlyOnes => self.zeros <= tenth,
            Expect::MostlyZeros => self.ones <= tenth,
            Expect::NoError => return,
        };
        assert!(
            sound && self.ones + self.zeros == items,
            "expected {expect:?} for {items} items, got {self:?}"
        );
    }
}
