use proptest::prelude::*;

use super::*;

/// The table's format is described at its top.
#[test]
fn follows_each_conversation_of_the_table() {
    let conversations: Vec<_> = include_str!("conversations.txt")
        .split("\n\n")
        .skip(1)
        .collect();
    assert!(conversations.len() >= 40);
    let mut wrong = Vec::new();
    for conversation in conversations {
        let mut job = Job::default();
        let mut lines = conversation.lines().peekable();
        while let Some(line) = lines.next() {
            let message = line.strip_prefix("> ").expect(line).replace("\\n", "\n");
            let expected = lines
                .next_if(|line| line.starts_with("= "))
                .map(|line| &line[2..]);
            let inferred = job.follow(&message, Evidence::default());
            if inferred.as_deref() != expected {
                wrong.push(format!("{line}\n  gave {inferred:?}, not {expected:?}"));
            }
            job = Job::parse(&Masked::new(&job.to_string()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_mission_keeps_more_than_the_task() {
    let message = "Please move the whole office network to VLAN 40 before Monday. Keep the printers reachable.";
    let short = "move the whole office network to VLAN 40 before Monday";
    assert_eq!(task(message).as_deref(), Some(short));
    assert_eq!(
        in_full(message).as_deref(),
        Some(&message[7..message.len() - 1])
    );
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_message_gives_one_short_line_or_nothing(message in "(\\PC|[\\n\\[\\]<>/,. İ]|ok|now ){0,200}") {
        if let Some(task) = task(&message) {
            prop_assert!(task.chars().count() <= 120 && !task.contains(char::is_control));
        }
    }
}
