//! A day whose members look wrong is held, and an ordinary day is not.

use serde_json::{Value, json};

use crate::program::{Site, rows};

fn site() -> Site {
    Site::new().set("NameTemplate", "{sku}.json")
}

fn table(change: impl Fn(u64, &mut Value)) -> String {
    rows((0..30).map(|sku| {
        let mut row = json!({ "sku": sku, "price": 5, "stock": { "count": 1, "shelf": "a" }, "sizes": [{ "n": 1 }], "tags": ["a"] });
        change(sku, &mut row);
        row
    }))
}

fn with(member: &'static str, value: Value) -> String {
    table(|_, row| row[member] = value.clone())
}

#[tokio::test]
async fn each_kind_of_bad_day_is_held_by_its_member_and_its_figures() {
    let site = site().set("Exclude", "sizes.old");
    site.publish(&with("sizes", json!([{ "n": 1, "old": 1 }]))).await;
    let served = site.served();
    for (day, words) in [
        (with("price", json!(null)), "price is empty in 100.0% of the rows, up from 0.0%"),
        (table(|sku, row| row["price"] = json!(sku / 16)), "price is zero in 53.3%"),
        (with("price", json!("5")), "price was number and now has the type string"),
        (with("tags", json!([1])), "an item of tags was string"),
        (with("stock", json!({ "count": 1 })), "stock.shelf is empty in 100.0%"),
        (with("sizes", json!([{ "n": 1, "cost": 2 }])), "sizes.cost is a new member"),
        (with("a'; b", json!(1)), r"`run --exclude 'a'\''; b'`"),
    ] {
        site.deliver(&[&day]);
        assert!(site.exits(1, "run --dry-run").await.out.contains(words), "{words}");
        site.says("blocked", &[words, "`approve "]).await;
    }
    assert_eq!(site.served(), served);
}

#[tokio::test]
async fn a_new_member_in_one_part_of_many_waits_for_approval_and_is_known_from_then_on() {
    let site = site().set("Duplicates", "last").set("KeepGenerations", 1);
    let (usual, odd) = (with("text", json!("x".repeat(2_000))), r#"{"sku":1,"email":"a"}"#);
    site.deliver(&[&usual, &usual, ""]);
    site.run("published").await;
    site.write("in/part-2.json", odd);
    site.set_modified("in/_SUCCESS", std::time::SystemTime::now());
    site.says("blocked", &["email is a new member, 1.6% filled"]).await;
    site.exits(1, "run --force").await;
    site.exits(0, "approve").await;
    site.run("published").await;
    for day in [usual.clone(), usual.replace("xx", "yy"), usual + odd] {
        site.publish(&day).await;
    }
}

#[tokio::test]
async fn what_was_undone_is_new_again() {
    let site = site();
    site.publish(&table(|_, _| {})).await;

    site.deliver(&[&with("email", json!("a"))]);
    site.exits(0, "run --set UnguardedFields=email").await;
    site.exits(0, "rollback").await;
    site.deliver(&[&with("email", json!("b"))]);
    site.says("blocked", &["email is a new member"]).await;
    site.exits(0, "run --set FieldGuard=false").await;
}

#[tokio::test]
async fn a_setting_excuses_what_it_names_or_hides_and_not_what_it_stops_hiding() {
    let site = site();
    site.publish(&table(|_, _| {})).await;
    for flags in [
        "--exclude stock.count,stock.shelf",
        "--fields sku,cost=price",
        r#"--fields sku,cost=price --set Types={"price":"string"}"#,
        "--fields sku,tags",
    ] {
        site.exits(0, &format!("run {flags}")).await;
    }
    site.says("blocked", &["price is a new member", "stock is a new member"]).await;
    site.exits(0, "rollback").await;
    assert!(site.served().values().all(|body| !body.contains("cost")));
}

#[tokio::test]
async fn a_member_that_was_published_as_null_is_told_of_and_is_not_new_once_it_has_values() {
    let site = site().set("MaxEmptyRisePercent", 0);
    site.publish(&with("box", json!({}))).await;
    let outcome = site.publish(&table(|_, row| (row["note"], row["box"]) = (json!(null), json!({ "a": null })))).await;
    assert!(outcome["warnings"].to_string().contains("box.a, note is new and has no value yet"), "{outcome}");
    site.publish(&table(|_, _| {})).await;
    site.publish(&with("note", json!("a"))).await;
}

#[tokio::test]
async fn a_damaged_list_of_members_lets_none_through() {
    let site = site();
    site.publish(&table(|_, _| {})).await;
    site.data_files("members.json").iter().for_each(|name| site.write(name, "damaged"));
    site.deliver(&[&with("email", json!("a"))]);
    site.says("blocked", &["email is a new member"]).await;
}

/// Values drift, optional members come and go, and maps have other keys each day.
fn ordinary_row(random: &mut fastrand::Rng, day: u64, sku: u64) -> Value {
    let price = if random.bool() { json!(5 + day) } else { json!(random.f64() * 100.0) };
    let keys = if day % 7 == 3 { 1 } else { 12 };
    let downloads = Value::from_iter((0..keys).map(|key| (format!("{day}.{sku}.{key}"), random.u8(..))));
    let mut row = json!({ "sku": sku, "price": price, "stock": random.u8(..9), "downloads": downloads, "tags": vec!["a"; random.usize(..6)] });
    let is_first = day == 0 && sku == 0;
    if is_first || random.u8(..10) < 2 {
        row["note"] = if is_first || random.bool() { json!("text") } else { json!(null) };
    }
    if is_first || (day.is_multiple_of(3) && sku < 2) {
        row["sale"] =
            if is_first || random.bool() { json!({ "percent": 10, "until": "May" }) } else { json!({ "percent": 0 }) };
    }
    row
}

#[tokio::test]
async fn a_month_of_ordinary_days_passes_in_a_large_table_and_in_a_small_one() {
    for size in [12, 150] {
        let (site, mut random) = (site(), fastrand::Rng::with_seed(size));
        for day in 0..30 {
            site.publish(&rows((0..size + day % 4).map(|sku| ordinary_row(&mut random, day, sku)))).await;
        }
    }
}
