//! The shop's books and categories.

use std::sync::LazyLock;

use minijinja::{Value, context};
use serde::Deserialize;

/// One row a book, the newest first.
pub(super) const DATA: &str = include_str!("../../fixtures/shop/books.csv");

pub(super) static BOOKS: LazyLock<Vec<Book>> = LazyLock::new(|| {
    let rows = csv::Reader::from_reader(DATA.as_bytes()).into_deserialize();
    rows.zip(1..).map(|(row, id)| Book { id, ..row.expect("the built-in books are valid") }).collect()
});

/// Their names, in alphabetical order.
pub(super) static CATEGORIES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let names: std::collections::BTreeSet<_> = BOOKS.iter().map(|book| book.category.as_str()).collect();
    names.into_iter().collect()
});

/// How much of a title a list shows. The rest is in the link's `title`, as on books.toscrape.com.
const SHORT_TITLE: usize = 24;

#[derive(Deserialize)]
pub(super) struct Book {
    /// Its position, from 1.
    #[serde(skip)]
    pub id: usize,
    pub title: String,
    pub category: String,
    pence: u32,
    pub rating: usize,
    stock: u32,
    pages: u32,
    published: String,
}

impl Book {
    pub fn by_id(id: &str) -> Option<&'static Self> {
        BOOKS.get(id.parse::<usize>().ok()?.checked_sub(1)?)
    }

    /// The path of its page, without the first slash.
    pub fn path(&self) -> String {
        format!("catalogue/{}_{}/index.html", slug(&self.title), self.id)
    }

    pub fn for_api(&self) -> serde_json::Value {
        serde_json::json!({
            "id": self.id,
            "title": self.title,
            "category": self.category,
            "price": f64::from(self.pence) / 100.0,
            "rating": self.rating,
            "stock": self.stock,
            "published": self.published,
            "url": format!("/{}", self.path()),
        })
    }

    pub fn for_template(&self) -> Value {
        self.for_template_at(self.pence)
    }

    fn for_template_at(&self, pence: u32) -> Value {
        let Self { title, category, rating, stock, pages, published, id, .. } = self;
        let short_title = title.char_indices().nth(SHORT_TITLE).map(|(end, _)| format!("{}...", &title[..end]));
        context! {
            title => title.as_str(),
            short_title => short_title.as_deref().unwrap_or(title),
            category => category.as_str(),
            category_folder => category_folder(category),
            price => format!("{}.{:02}", pence / 100, pence % 100),
            stars => ["One", "Two", "Three", "Four", "Five"][rating - 1],
            stock => *stock,
            availability => if *stock > 0 { format!("In stock ({stock} available)") } else { "Sold out".into() },
            pages => *pages,
            published => published.as_str(),
            upc => format!("{:016x}", xxhash_rust::xxh3::xxh3_64(title.as_bytes())),
            path => self.path(),
            cover => format!("media/cache/{id}.png"),
        }
    }
}

/// The books as a template's list.
pub(super) fn for_template<'b>(books: impl IntoIterator<Item = &'b Book>) -> Value {
    books.into_iter().map(Book::for_template).collect()
}

/// The books that are on sale on a day. Each day one leaves and one joins, and the cheap one of the day is another.
pub(super) fn sale(day: usize) -> Value {
    const SIZE: usize = 10;
    const CHEAP_ONE: usize = 4;
    let books = BOOKS.iter().cycle().skip(day % BOOKS.len()).take(SIZE).enumerate();
    books.map(|(at, book)| book.for_template_at(book.pence * if at == CHEAP_ONE { 5 } else { 9 } / 10)).collect()
}

/// The folder of a category's pages. `books_1` is that of all books.
pub(super) fn category_folder(name: &str) -> String {
    let number = CATEGORIES.iter().take_while(|known| **known != name).count() + 2;
    format!("catalogue/category/books/{}_{number}/", slug(name))
}

fn slug(text: &str) -> String {
    let words = text.split(' ').map(|word| word.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_lowercase());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}
