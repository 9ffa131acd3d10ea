//! The names of the months.

use crate::parse::convert::OptionError;

/// A language, and its months apart by spaces, each with its spellings apart by `/`, in lower case without accents.
pub(super) type Language = (&'static str, &'static str);

const ENGLISH: &str = "january february march april may june july august september october november december";

/// The first [`WITHOUT_LOCALE`] of these never disagree about a word, so they need no `locale`.
static LANGUAGES: [Language; 17] = [
    ("en", ENGLISH),
    ("de", "januar/janner februar marz/maerz/mrz april mai juni juli august september oktober november dezember"),
    ("es", "enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre noviembre diciembre"),
    ("fr", "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre"),
    ("it", "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre"),
    ("nl", "januari februari maart/mrt april mei juni juli augustus september oktober november december"),
    ("pt", "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro"),
    (
        "ru",
        "январь/января февраль/февраля марта апрель/апреля май/мая июнь/июня июль/июля августа сентябрь/сентября \
         октябрь/октября ноябрь/ноября декабрь/декабря",
    ),
    (
        "pl",
        "styczen/stycznia luty/lutego marzec/marca kwiecien/kwietnia maja czerwiec/czerwca lipiec/lipca \
         sierpien/sierpnia wrzesien/wrzesnia pazdziernika listopada grudzien/grudnia",
    ),
    ("sv", "januari februari mars april maj juni juli augusti september oktober november december"),
    ("tr", "ocak subat mart nisan mayis haziran temmuz agustos eylul ekim kasim aralik"),
    ("id", "januari februari maret april mei juni juli agustus/agt september oktober november desember"),
    // These number their months.
    ("ja", ""),
    ("ko", ""),
    ("th", ""),
    ("vi", ""),
    ("zh", ""),
];
const WITHOUT_LOCALE: usize = 8;

/// The month names that a reader knows: English, and either one other language or the common ones.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Months(Option<&'static Language>);

impl Months {
    /// The months of a locale such as `pt` or `pt-BR`.
    pub fn of(locale: &str) -> Result<Self, OptionError> {
        let code = locale.split(['-', '_']).next().unwrap_or_default();
        let language = LANGUAGES.iter().find(|(known, _)| known.eq_ignore_ascii_case(code)).ok_or_else(|| {
            OptionError::Locale { given: locale.to_owned(), known: LANGUAGES.map(|(code, _)| code).join(", ") }
        })?;
        Ok(Self(Some(language)))
    }

    /// Whether a locale was given in which `03.04.2024` can only be in April.
    pub fn puts_day_first(self) -> bool {
        self.0.is_some_and(|(code, _)| !["en", "ja", "ko", "zh"].contains(code))
    }

    pub fn has_locale(self) -> bool {
        self.0.is_some()
    }

    pub fn is_thai(self) -> bool {
        self.0.is_some_and(|(code, _)| *code == "th")
    }

    /// The month, from 1, that `word` names or abbreviates.
    pub fn number(self, word: &str) -> Option<i8> {
        if !(3..=20).contains(&word.len()) {
            return None;
        }
        // English comes first in every locale, and can be told without a copy of the word.
        let abbreviates =
            |name: &[u8]| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        if let Some(earlier) = ENGLISH.as_bytes().split(|byte| *byte == b' ').position(abbreviates) {
            return Some(earlier as i8 + 1);
        }
        let word: String = word.chars().flat_map(char::to_lowercase).map(without_accent).collect();
        word.chars().nth(2)?;
        let others = self.0.map_or(&LANGUAGES[1..WITHOUT_LOCALE], std::slice::from_ref);
        let (_, names) = LANGUAGES[..1].iter().chain(others).find(|(_, names)| find(names, &word).next().is_some())?;
        let mut months = find(names, &word);
        months.next().filter(|first| months.all(|month| month == *first))
    }
}

/// The months with a spelling that starts with `word`.
fn find(names: &'static str, word: &str) -> impl Iterator<Item = i8> {
    let starts = names.match_indices(word).map(|(at, _)| &names[..at]);
    starts.filter(|before| before.is_empty() || before.ends_with([' ', '/'])).map(|before| {
        let earlier = before.bytes().filter(|b| *b == b' ').count();
        earlier as i8 + 1
    })
}

/// The English name of a month counted from 1.
pub(super) fn english(month: i8) -> &'static str {
    ENGLISH.split(' ').nth(month as usize - 1).unwrap_or_default()
}

fn without_accent(c: char) -> char {
    match c {
        'ä' => 'a',
        'ç' => 'c',
        'é' => 'e',
        'ğ' => 'g',
        'ı' => 'i',
        'ń' => 'n',
        'ş' => 's',
        'û' | 'ü' => 'u',
        'ź' => 'z',
        c => c,
    }
}

#[cfg(test)]
mod tests {
    use super::{LANGUAGES, Months, WITHOUT_LOCALE};

    #[test]
    fn no_name_or_abbreviation_reads_as_another_month() {
        for (index, (code, names)) in LANGUAGES.iter().enumerate() {
            let locale = Months::of(code).unwrap();
            let unnamed = if index < WITHOUT_LOCALE { Months::default() } else { locale };
            assert!(names.is_empty() || names.split(' ').count() == 12, "{code}");
            for (spellings, month) in names.split_whitespace().zip(1..) {
                for name in spellings.split('/') {
                    let short: String = name.chars().take(3).collect();
                    for months in [locale, unnamed] {
                        assert_eq!(months.number(&name.to_uppercase()), Some(month), "{name}");
                        assert_eq!(months.number(&short), (short != "jui").then_some(month), "{short}");
                    }
                }
            }
        }
    }
}
