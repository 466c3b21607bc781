//! What a snapshot shares with the one before, and lists that are too long to hold.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;

fn small_pieces(settings: &[(&str, &str)]) -> Site {
    let mut site = Site::new(memory(), memory(), settings);
    Arc::get_mut(&mut site.job).unwrap().sizes = Sizes { share: 16_000, conversion: 0, segment: 2_000 };
    site
}

fn text_of(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

async fn bundles(site: &Site) -> BTreeSet<String> {
    names(&site.work).await.into_iter().filter(|name| name.ends_with(".jsonl")).collect()
}

#[tokio::test(start_paused = true)]
async fn a_row_that_is_inserted_into_one_file_stores_little_and_gives_what_a_fresh_run_does() {
    let settings = [(
        "Endpoints",
        r#"[{"Name":"p/{id}"},{"Name":"k/{kind}/{#page}","SortBy":"-id","PageSize":4},{"Name":"kinds","GroupBy":"kind"}]"#,
    )];
    let mut rows =
        Vec::from_iter((0..3_000).map(|id| json!({ "id": id, "kind": id % 300, "text": "x".repeat(id % 50) })));
    let (site, fresh) = (small_pieces(&settings), small_pieces(&settings));
    site.publish(&text_of(&rows)).await;
    let first = bundles(&site).await;
    rows.insert(9, json!({ "id": 5_000, "kind": 7 }));
    site.publish(&text_of(&rows)).await;
    let added = bundles(&site).await.len() - first.len();
    assert!(added * 10 < first.len(), "{added} beside {}", first.len());
    fresh.publish(&text_of(&rows)).await;
    assert_eq!(site.served().await, fresh.served().await);
}

#[tokio::test(start_paused = true)]
async fn a_long_list_has_the_pages_of_a_plain_sort_however_it_is_sliced() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (size, limit, is_sorted) =
            (random.choice([1, 7, 300]).unwrap(), random.bool().then(|| random.usize(200..900)), random.bool());
        let values = random.choice([1, 5, 1_000]).unwrap();
        let mut rows = Vec::from_iter(
            (0..random.usize(300..2_500))
                .map(|_| json!({ "kind": random.choice(["a", "A"]), "n": random.u32(..values) })),
        );
        let wrap = json!({ "kind": "{kind}", "total": "#total", "items": "#items" });
        let endpoints = json!([{ "Name": "{kind|lower}/{#page}", "SortBy": is_sorted.then_some("n"), "PageSize": size, "Limit": limit, "Wrap": wrap }]);
        let site = small_pieces(&[("Endpoints", &endpoints.to_string()), ("MaxLineBytes", "9000")]);
        site.publish(&text_of(&rows)).await;

        if is_sorted {
            rows.sort_by_key(|row| (row["n"].as_u64(), row.to_string()));
        }
        rows.truncate(limit.unwrap_or(usize::MAX));
        let page = |(items, page): (&[Value], usize)| {
            (format!("a/{page}"), json!({ "kind": rows[0]["kind"], "total": rows.len(), "items": items }).to_string())
        };
        let wanted = std::collections::BTreeMap::from_iter(rows.chunks(size).zip(1..).map(page));
        assert!(site.served().await == wanted, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn max_line_bytes_limits_each_page() {
    let site = small_pieces(&[("Endpoints", r#"[{"Name":"{#page}","PageSize":2}]"#), ("MaxLineBytes", "150")]);
    site.deliver(&text_of(&Vec::from_iter(
        [1, 1, 90, 90, 1, 1, 1, 1].map(|length| json!({ "text": "x".repeat(length) })),
    )))
    .await;
    assert!(
        site.run(Verdict::Failed).await.to_string().contains("the rows of 2 together are longer than MaxLineBytes")
    );
}

#[tokio::test(start_paused = true)]
async fn a_withdrawal_from_one_range_of_a_file_is_undone_with_no_row_lost() {
    let (site, table, names) = (small_pieces(&[("NameTemplate", "{id}")]), rows(1, 0..3_000), ["1500".to_owned()]);
    site.publish(&table).await;
    let whole = site.served().await;
    crate::runtime::withdraw::withdraw(&site.job, &names, &CancellationToken::new()).await.unwrap();
    assert_eq!(site.served().await.len(), 2_999);
    crate::runtime::withdraw::undo(&site.job, &names).await.unwrap();
    site.run(Verdict::Published).await;
    assert!(site.served().await == whole);
}
