//! Shows `benches/article/fit.py` what the model sees, so that features are computed in one place.

use std::io::{self, BufRead, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::features::Survey;
use super::head::Head;
use super::lexicon::{Word, markup_words, text_words};
use super::model::Model;
use super::outline::Outline;
use super::{Article, Facts, headline};
use crate::document::Document;

/// Reads pages, each a line `LENGTH FROM TO MODEL_FOLDER` and that many bytes of HTML, and writes a line of JSON for each.
///
/// The blocks from `FROM` up to `TO` are left out of the first two views.
/// `view` is `outline`, `features` or `article`. The features follow their line as bytes, feature by feature.
pub fn describe_pages(view: &str, mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut models = std::collections::HashMap::new();
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let mut parts = line.trim_end().splitn(4, ' ');
        let mut number = || parts.next().unwrap_or_default().parse::<usize>().map_err(io::Error::other);
        let (length, cut) = (number()?, number()?..number()?);
        let (folder, mut html) = (parts.next().unwrap_or_default(), vec![0; length]);
        input.read_exact(&mut html)?;
        let document = Document::html(String::from_utf8_lossy(&html).into()).map_err(io::Error::other)?;
        let model = models.entry(folder.to_owned()).or_insert_with(|| read_model(Path::new(folder)));
        let shortened = || {
            let mut outline = Outline::of(document.root());
            outline.remove(cut);
            outline
        };
        match view {
            "outline" => writeln!(output, "{}", outline(&shortened()))?,
            "features" => write_features(model, &shortened(), &Head::of(document.root()), &mut output)?,
            "article" => writeln!(output, "{}", article(model, &document))?,
            _ => return Err(io::Error::other(format!("there is no view called {view}"))),
        }
        line.clear();
    }
    output.flush()
}

/// A part that is not fitted yet has no file, and is empty.
fn read_model(folder: &Path) -> Model {
    let names = ["markup_words.txt", "text_words.txt", "first_forest.txt", "second_forest.txt"];
    let files = names.map(|name| std::fs::read_to_string(folder.join(name)).unwrap_or_default());
    Model::parse(files.each_ref().map(String::as_str))
}

fn outline(outline: &Outline<'_>) -> Value {
    let survey = Survey::new(outline, None);
    type Words<'w> = &'w dyn Fn(&mut dyn FnMut(Word));
    let spelled = |words: Words| {
        let mut all = Vec::new();
        words(&mut |word| all.push(word.spelling().unwrap_or_default()));
        all.join(" ")
    };
    let blocks = outline.blocks.iter().map(|block| {
        let text = outline.text_of(block);
        json!([text, spelled(&|visit| text_words(text, visit)), block.holder, block.counts.linked])
    });
    let holders = outline.holders.iter().enumerate().map(|(at, holder)| {
        json!([spelled(&|visit| markup_words(holder, visit)), holder.parent, survey.distinction(at)])
    });
    json!({"blocks": blocks.collect::<Value>(), "holders": holders.collect::<Value>()})
}

fn write_features(model: &Model, outline: &Outline<'_>, head: &Head<'_>, output: &mut impl Write) -> io::Result<()> {
    let (features, _) = model.features(&Survey::new(outline, headline::find(outline, head)), head);
    writeln!(output, "{}", json!([features.columns().count(), outline.blocks.len()]))?;
    features.columns().try_for_each(|column| output.write_all(column))
}

fn article(model: &Model, document: &Document) -> Value {
    let article = Article::by(model, document.root());
    let Facts { title, author, published, .. } = article.facts(document);
    let (text, markdown) = (article.text(), article.markdown(document, None));
    json!({"text": text, "markdown": markdown, "title": title, "author": author, "published": published})
}
