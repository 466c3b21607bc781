//! Wrong values of the right type wait for a person, and a table's own habits stop it at most once.

use serde_json::{Value, json};

use crate::program::{Site, rows};

/// A shop whose stock and stamp change each day, and a few of whose prices do.
fn day(number: u64, change: impl Fn(u64, &mut Value)) -> String {
    rows((0..150).map(|n| {
        let mut row = json!({
            "sku": n, "title": format!("Thé {n}"), "kind": (["toys", "tea"][n as usize % 2]), "price": 5 + n + u64::from(n == number),
            "stock": 1 + (n + 7 * number) % 50, "seen": format!("2026-01-{number:02}T03:{:02}:00Z", n % 60), "draft": (n % 10 == 0).to_string(),
        });
        if n % 10 == 1 {
            row["allergen"] = json!("nuts");
        }
        change(n, &mut row);
        row
    }))
}

async fn shop() -> Site {
    let site = Site::new()
        .set("NameTemplate", "{sku}.json")
        .set("Exclude", "draft")
        .set("Where", r#"{"draft":{"not":"true"}}"#);
    for number in 1..=3 {
        site.publish(&day(number, |_, _| {})).await;
    }
    site
}

async fn approve(site: &Site, data: &str, words: &str) {
    site.deliver(&[data]);
    let outcome = site.run("blocked").await;
    assert!(outcome["reason"].as_str().unwrap().contains(words), "no {words} in {outcome}");
    site.exits(0, &format!("approve {}", outcome["generation"])).await;
    site.run("published").await;
}

#[tokio::test]
async fn each_kind_of_wrong_value_is_held_with_its_figures_and_no_text_of_the_rows() {
    let site = shop().await;
    let served = site.served();
    type Spoil = fn(u64, &mut Value);
    let bad_days: [(Spoil, &str); 10] = [
        (
            |n, row| row["title"] = json!(format!("SECRET{n}")),
            "title has another value in 135 of 135 rows compared, as in 1.json",
        ),
        (|n, row| row["price"] = json!(200 - n), "price has another value"),
        (|n, row| row["stock"] = json!(900 + n), "stock is ten or more times what it was"),
        (|n, row| row["price"] = json!(n as f64 / 100.0), "price is a tenth or less"),
        (|n, row| row["stock"] = json!(-(n as i64)), "stock has turned its sign"),
        (|_, row| row["kind"] = json!("tea"), "kind varied, and now has one value in all 135 rows"),
        (
            |n, row| row["price"] = json!((5 + n) * (n % 9).min(1)),
            "price was always filled, and is now zero in 11.1% of the rows, as in 9.json",
        ),
        (|_, row| row["allergen"] = json!(null), "allergen was in 15 rows, and is now in none"),
        (
            |n, row| _ = (n == 7).then(|| row["title"] = json!("ThÃ©")),
            "title has 1 value with garbled characters, and had none (check Encoding), as in 7.json",
        ),
        (|n, row| row["draft"] = json!(u8::from(n % 10 == 0).to_string()), "Where leaves out 0 rows, down from 15"),
    ];
    for (change, words) in bad_days {
        site.deliver(&[&day(4, change)]);
        let reason = site.run("blocked").await["reason"].to_string();
        assert!(reason.contains(words) && !reason.contains("SECRET"), "no {words} in {reason}");
    }
    site.exits(1, "run --force").await;
    assert_eq!(site.served(), served);
    site.deliver(&[&day(4, bad_days[0].0)]);
    site.exits(0, "run --set UnguardedFields=title").await;
}

#[tokio::test]
async fn an_approved_habit_passes_from_then_on_unless_its_day_is_undone() {
    let site = shop().await.set("KeepGenerations", 2);
    let retitled = |number: u64| day(number, move |n, row| row["title"] = json!(format!("Lamp {n} of day {number}")));
    approve(&site, &retitled(4), "title").await;
    site.exits(0, "rollback").await;
    approve(&site, &retitled(5), "title").await;
    for number in 6..9 {
        site.publish(&retitled(number)).await;
    }
}

#[tokio::test]
async fn the_diff_leads_with_the_members_that_changed_in_the_most_rows() {
    let site = shop().await;
    site.deliver(&[&day(3, |n, row| _ = (n % 5 != 4).then(|| row["title"] = json!(format!("Rug {n}"))))]);
    site.run("blocked").await;
    let said = site.exits(0, "diff").await.out;
    assert_eq!(said.lines().nth(3), Some(r#"  title: 77.8% of the rows, as in 1.json: "Thé 1" -> "Rug 1""#), "{said}");
}

#[tokio::test]
async fn a_new_member_is_noticed_at_any_depth_and_in_a_map_whose_keys_come_and_go() {
    let site = Site::new().set("NameTemplate", "{sku}.json");
    let table = |day: u64, inner: Value, deep: Value| {
        let names = Value::from_iter(('a'..).take(4 + day as usize).map(|language| (language, inner.clone())));
        rows((0..30).map(|sku| json!({"sku": sku, "names": names, "sold": {format!("2026-01-0{day}"): 1}, "a": [{"b": {"c": {"d": deep}}}]})))
    };
    for day in 0..3 {
        site.publish(&table(day, json!({"short": "x"}), json!({"e": 1}))).await;
    }
    site.deliver(&[&table(3, json!({"short": "x", "phone": "1"}), json!({"e": 1, "phone": "1"}))]);
    site.says("blocked", &["a.b.c.d.phone is a new member", "names.*.phone is a new member", "--exclude names`"]).await;
}

#[tokio::test]
async fn a_list_that_loses_its_items_is_held_by_its_name() {
    let endpoints = json!([{"Name": "p/{sku}.json"}, {"Name": "k/{kind}.json", "List": true}]);
    let site = Site::new().set("Endpoints", endpoints).set("Fields", "sku");
    site.publish(&day(1, |_, _| {})).await;
    site.deliver(&[&day(1, |n, row| _ = (n > 1).then(|| row["kind"] = json!(null)))]);
    site.says("blocked", &["k/{kind}.json has 2 items, 98.7% fewer than the 150"]).await;
}

#[tokio::test]
async fn a_csv_file_is_held_if_it_may_be_cut_or_has_lost_a_column() {
    let site = Site::new().set("NameTemplate", "{sku}.json").set("Source", "t.csv").set("Settle", "0s");
    for (text, state, words) in [
        ("sku,price,note\na,1,\nb,1299,\nc,4,\n", "published", "null"),
        ("sku,note,price\na,,1\nb,,12", "blocked", "t.csv may be cut short"),
        ("sku,price\na,2\nb,1299\nc,4\n", "blocked", "note has left the header"),
        ("sku,price,note\na,1,new\nb,1299,\nc,4,", "published", "null"),
    ] {
        site.write("t.csv", text);
        assert!(site.run(state).await["reason"].to_string().contains(words), "{text}");
    }
}

#[tokio::test]
async fn a_name_that_newly_shows_an_excluded_member_is_held() {
    let site = shop().await.set("NameTemplate", "{sku}-{draft}.json");
    site.says("blocked", &["names would show draft"]).await;
}

/// As a list of open incidents is: few rows, which come and go, and whose members are filled in as time passes.
#[tokio::test]
async fn a_small_table_is_held_for_its_first_loss_and_for_a_larger_one_only() {
    let site = Site::new().set("NameTemplate", "{id}.json").set("KeyField", "id");
    let open = |ids: std::ops::Range<u64>| rows(ids.map(|id| json!({"id": id, "acres": (id % 4 == 1).then_some(5)})));
    site.publish(&open(2..5)).await;
    approve(&site, &open(5..6), "Percent").await;
    for ids in [6..7, 0..0, 9..10, 9..20] {
        site.publish(&open(ids)).await;
    }
    site.deliver(&[&open(9..13)]);
    site.says("blocked", &["MaxShrinkPercent"]).await;
}
