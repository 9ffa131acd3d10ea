//! Element names as small numbers, and what the HTML standard says about each.

/// A name, whatever its letter case. Each name listed below has a number of its own; the others share hashed
/// numbers, so two of those are the same name only if their text also agrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tag(u16);

/// The standard's "special" category.
pub(super) const SPECIAL: u16 = 1;
/// Hides the elements outside it from end tags.
pub(super) const SCOPE: u16 = 1 << 1;
/// A plain block, which ends an open `p`.
pub(super) const CONTAINER: u16 = 1 << 2;
/// Reopened when a block cuts it short.
pub(super) const FORMATTING: u16 = 1 << 3;
/// Its end tag may be implied.
pub(super) const OPTIONAL_END: u16 = 1 << 4;
pub(super) const HEADING: u16 = 1 << 5;
pub(super) const TABLE_PART: u16 = 1 << 6;
/// Has no content and no end tag.
pub(super) const VOID: u16 = 1 << 7;
/// Its content is text in which `&` means nothing.
pub(super) const LITERAL: u16 = 1 << 8;
/// May end SVG or MathML content.
pub(super) const LEAVES_FOREIGN: u16 = 1 << 9;
/// Starts a new line, as containers, headings and table parts also do.
pub(super) const BLOCK: u16 = 1 << 10;

macro_rules! known_tags {
    ($($constant:ident $name:literal $($traits:ident)*,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Number { NONE, $($constant),* }

        #[allow(dead_code, reason = "some names are listed only for their traits")]
        impl Tag {
            /// What is not an element.
            pub const NONE: Tag = Tag(Number::NONE as u16);
            $(pub const $constant: Tag = Tag(Number::$constant as u16);)*
        }

        const NAMES: &[&str] = &["", $($name),*];
        const TRAITS: &[u16] = &[0, $(0 $(| $traits)*),*];
    };
}

known_tags! {
    A "a" FORMATTING,
    ABBR "abbr",
    ADDRESS "address" SPECIAL CONTAINER,
    APPLET "applet" SPECIAL SCOPE,
    AREA "area" SPECIAL VOID,
    ARTICLE "article" SPECIAL CONTAINER,
    ASIDE "aside" SPECIAL CONTAINER,
    AUDIO "audio",
    B "b" FORMATTING LEAVES_FOREIGN,
    BASE "base" SPECIAL VOID,
    BASEFONT "basefont" SPECIAL VOID,
    BGSOUND "bgsound" SPECIAL VOID,
    BIG "big" FORMATTING LEAVES_FOREIGN,
    BLOCKQUOTE "blockquote" SPECIAL CONTAINER LEAVES_FOREIGN,
    BODY "body" SPECIAL LEAVES_FOREIGN BLOCK,
    BR "br" SPECIAL VOID LEAVES_FOREIGN BLOCK,
    BUTTON "button" SPECIAL,
    CANVAS "canvas",
    CAPTION "caption" SPECIAL SCOPE TABLE_PART,
    CENTER "center" SPECIAL CONTAINER LEAVES_FOREIGN,
    CITE "cite",
    CODE "code" FORMATTING LEAVES_FOREIGN,
    COL "col" SPECIAL TABLE_PART VOID,
    COLGROUP "colgroup" SPECIAL TABLE_PART,
    DD "dd" SPECIAL OPTIONAL_END LEAVES_FOREIGN BLOCK,
    DESC "desc",
    DETAILS "details" SPECIAL CONTAINER,
    DIALOG "dialog" CONTAINER,
    DIR "dir" SPECIAL CONTAINER,
    DIV "div" SPECIAL CONTAINER LEAVES_FOREIGN,
    DL "dl" SPECIAL CONTAINER LEAVES_FOREIGN,
    DT "dt" SPECIAL OPTIONAL_END LEAVES_FOREIGN BLOCK,
    EM "em" FORMATTING LEAVES_FOREIGN,
    EMBED "embed" SPECIAL VOID LEAVES_FOREIGN,
    FIELDSET "fieldset" SPECIAL CONTAINER,
    FIGCAPTION "figcaption" SPECIAL CONTAINER,
    FIGURE "figure" SPECIAL CONTAINER,
    FONT "font" FORMATTING LEAVES_FOREIGN,
    FOOTER "footer" SPECIAL CONTAINER,
    FOREIGNOBJECT "foreignobject",
    FORM "form" SPECIAL BLOCK,
    FRAME "frame" SPECIAL VOID,
    FRAMESET "frameset" SPECIAL,
    H1 "h1" SPECIAL HEADING LEAVES_FOREIGN,
    H2 "h2" SPECIAL HEADING LEAVES_FOREIGN,
    H3 "h3" SPECIAL HEADING LEAVES_FOREIGN,
    H4 "h4" SPECIAL HEADING LEAVES_FOREIGN,
    H5 "h5" SPECIAL HEADING LEAVES_FOREIGN,
    H6 "h6" SPECIAL HEADING LEAVES_FOREIGN,
    HEAD "head" SPECIAL LEAVES_FOREIGN BLOCK,
    HEADER "header" SPECIAL CONTAINER,
    HGROUP "hgroup" SPECIAL CONTAINER,
    HR "hr" SPECIAL VOID LEAVES_FOREIGN BLOCK,
    HTML "html" SPECIAL SCOPE BLOCK,
    I "i" FORMATTING LEAVES_FOREIGN,
    IFRAME "iframe" SPECIAL LITERAL,
    IMAGE "image",
    IMG "img" SPECIAL VOID LEAVES_FOREIGN,
    INPUT "input" SPECIAL VOID,
    ISINDEX "isindex" SPECIAL,
    KEYGEN "keygen" VOID,
    LABEL "label",
    LEGEND "legend" BLOCK,
    LI "li" SPECIAL OPTIONAL_END LEAVES_FOREIGN BLOCK,
    LINK "link" SPECIAL VOID,
    LISTING "listing" SPECIAL LEAVES_FOREIGN BLOCK,
    MAIN "main" SPECIAL CONTAINER,
    MARQUEE "marquee" SPECIAL SCOPE,
    MATH "math",
    MENU "menu" SPECIAL CONTAINER LEAVES_FOREIGN,
    META "meta" SPECIAL VOID LEAVES_FOREIGN,
    METER "meter",
    MI "mi",
    MN "mn",
    MO "mo",
    MS "ms",
    MTEXT "mtext",
    NAV "nav" SPECIAL CONTAINER,
    NOBR "nobr" FORMATTING LEAVES_FOREIGN,
    NOEMBED "noembed" SPECIAL LITERAL,
    NOFRAMES "noframes" SPECIAL LITERAL,
    NOSCRIPT "noscript" SPECIAL,
    OBJECT "object" SPECIAL SCOPE,
    OL "ol" SPECIAL CONTAINER LEAVES_FOREIGN,
    OPTGROUP "optgroup" OPTIONAL_END BLOCK,
    OPTION "option" OPTIONAL_END BLOCK,
    P "p" SPECIAL OPTIONAL_END LEAVES_FOREIGN BLOCK,
    PARAM "param" SPECIAL VOID,
    PATH "path",
    PICTURE "picture",
    PLAINTEXT "plaintext" SPECIAL LITERAL BLOCK,
    PRE "pre" SPECIAL LEAVES_FOREIGN BLOCK,
    PROGRESS "progress",
    RB "rb" OPTIONAL_END,
    RP "rp" OPTIONAL_END,
    RT "rt" OPTIONAL_END,
    RTC "rtc" OPTIONAL_END,
    RUBY "ruby" LEAVES_FOREIGN,
    S "s" FORMATTING LEAVES_FOREIGN,
    SCRIPT "script" SPECIAL LITERAL,
    SEARCH "search" CONTAINER,
    SECTION "section" SPECIAL CONTAINER,
    SELECT "select" SPECIAL SCOPE,
    SMALL "small" FORMATTING LEAVES_FOREIGN,
    SOURCE "source" SPECIAL VOID,
    SPAN "span" LEAVES_FOREIGN,
    STRIKE "strike" FORMATTING LEAVES_FOREIGN,
    STRONG "strong" FORMATTING LEAVES_FOREIGN,
    STYLE "style" SPECIAL LITERAL,
    SUB "sub" LEAVES_FOREIGN,
    SUMMARY "summary" SPECIAL CONTAINER,
    SUP "sup" LEAVES_FOREIGN,
    SVG "svg",
    TABLE "table" SPECIAL SCOPE LEAVES_FOREIGN BLOCK,
    TBODY "tbody" SPECIAL TABLE_PART,
    TD "td" SPECIAL SCOPE TABLE_PART,
    TEMPLATE "template" SPECIAL SCOPE,
    TEXTAREA "textarea" SPECIAL,
    TFOOT "tfoot" SPECIAL TABLE_PART,
    TH "th" SPECIAL SCOPE TABLE_PART,
    THEAD "thead" SPECIAL TABLE_PART,
    TIME "time",
    TITLE "title" SPECIAL BLOCK,
    TR "tr" SPECIAL TABLE_PART,
    TRACK "track" SPECIAL VOID,
    TT "tt" FORMATTING LEAVES_FOREIGN,
    U "u" FORMATTING LEAVES_FOREIGN,
    UL "ul" SPECIAL CONTAINER LEAVES_FOREIGN,
    VAR "var" LEAVES_FOREIGN,
    VIDEO "video",
    WBR "wbr" SPECIAL VOID,
    XMP "xmp" SPECIAL LITERAL BLOCK,
}

/// The HTML, SVG and MathML elements that the parser has no rule for.
const OTHER_STANDARD_NAMES: &str = "acronym animate animatemotion animatetransform annotation bdi bdo blink circle \
    clippath data datalist defs del dfn ellipse feblend fecolormatrix fecomponenttransfer fecomposite \
    feconvolvematrix fediffuselighting fedisplacementmap fedistantlight fedropshadow feflood fefunca fefuncb \
    fefuncg fefuncr fegaussianblur feimage femerge femergenode femorphology feoffset fepointlight \
    fespecularlighting fespotlight fetile feturbulence filter g ins kbd line lineargradient maction map mark marker \
    mask menclose menuitem merror metadata mfenced mfrac mmultiscripts mover mpadded mpath mphantom mprescripts \
    mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd mtr multicol munder munderover output pattern \
    polygon polyline q radialgradient rect samp selectedcontent semantics set slot spacer stop switch symbol text \
    textpath tspan use view";

/// Whether an HTML page can be expected to hold an element of this name.
pub(super) fn is_plausible_in_html(name: &str) -> bool {
    name.contains(['-', ':'])
        || Tag::of(name).is_known()
        || OTHER_STANDARD_NAMES.split(' ').any(|standard| standard.eq_ignore_ascii_case(name))
}

/// Each byte in lower case, or 0 for those that end a tag's name.
const NAME_BYTES: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0_u8;
    loop {
        if !(byte.is_ascii_whitespace() || byte == b'/' || byte == b'>') {
            table[byte as usize] = byte.to_ascii_lowercase();
        }
        if byte == u8::MAX {
            break table;
        }
        byte += 1;
    }
};

/// The length of the name that `markup` starts with, and a key that is exact for up to eight bytes.
#[inline]
const fn read_name(markup: &[u8]) -> (usize, u64) {
    let (mut length, mut key) = (0, 0_u64);
    while length < markup.len() && NAME_BYTES[markup[length] as usize] != 0 {
        key = key.rotate_left(8) ^ NAME_BYTES[markup[length] as usize] as u64;
        length += 1;
    }
    (length, key)
}

const BUCKETS: usize = 1024;

const fn scatter(key: u64) -> usize {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 49) as usize
}

/// An open-addressed table of the known tags' numbers, and the key of each number.
static LOOKUP: ([u8; BUCKETS], [u64; 256]) = {
    let (mut numbers, mut keys) = ([0; BUCKETS], [0; 256]);
    let mut number = 1;
    while number < NAMES.len() {
        keys[number] = read_name(NAMES[number].as_bytes()).1;
        let mut bucket = scatter(keys[number]) % BUCKETS;
        while numbers[bucket] != 0 {
            bucket = (bucket + 1) % BUCKETS;
        }
        numbers[bucket] = number as u8;
        number += 1;
    }
    (numbers, keys)
};

/// Splits the inside of a tag into its name and its attributes.
#[inline]
pub(super) fn split_name(markup: &str) -> (&str, &str) {
    markup.split_at(read_name(markup.as_bytes()).0)
}

impl Tag {
    /// The tag whose name `markup` starts with.
    #[inline]
    pub fn of(markup: &str) -> Tag {
        let (length, key) = read_name(markup.as_bytes());
        let mut bucket = scatter(key) % BUCKETS;
        loop {
            let number = usize::from(LOOKUP.0[bucket]);
            if number == 0 {
                return Tag((NAMES.len() + scatter(key)) as u16);
            }
            if LOOKUP.1[number] == key
                && NAMES[number].len() == length
                && (length <= 8 || NAMES[number].eq_ignore_ascii_case(&markup[..length]))
            {
                return Tag(number as u16);
            }
            bucket = (bucket + 1) % BUCKETS;
        }
    }

    #[inline]
    pub fn is_known(self) -> bool {
        usize::from(self.0) < NAMES.len()
    }

    #[inline]
    pub fn known_name(self) -> Option<&'static str> {
        NAMES.get(usize::from(self.0)).copied()
    }

    /// Whether the element has any of these traits.
    #[inline]
    pub fn is(self, traits: u16) -> bool {
        TRAITS.get(usize::from(self.0)).is_some_and(|own| own & traits != 0)
    }

    /// An index below 256, which no two known tags share.
    #[inline]
    pub fn bucket(self) -> usize {
        usize::from(self.0) % 256
    }
}

/// A set of known tags.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TagSet {
    buckets: [u64; 4],
    /// A bit for each letter that a name starts with.
    initials: u32,
}

impl FromIterator<Tag> for TagSet {
    fn from_iter<I: IntoIterator<Item = Tag>>(tags: I) -> Self {
        let mut set = Self::default();
        for tag in tags {
            set.buckets[tag.bucket() / 64] |= 1 << (tag.bucket() % 64);
            set.initials |= tag.known_name().and_then(|name| name.bytes().next()).map_or(0, letter_bit);
        }
        set
    }
}

fn letter_bit(letter: u8) -> u32 {
    1 << (letter % 32)
}

impl TagSet {
    #[inline]
    pub fn contains(self, tag: Tag) -> bool {
        tag.is_known() && self.buckets[tag.bucket() / 64] >> (tag.bucket() % 64) & 1 != 0
    }

    pub fn union(self, other: Self) -> Self {
        let buckets = std::array::from_fn(|at| self.buckets[at] | other.buckets[at]);
        Self { buckets, initials: self.initials | other.initials }
    }

    pub fn is_subset(self, other: Self) -> bool {
        self.union(other).buckets == other.buckets
    }

    /// The last place in `html` that looks like the start tag of one of these, though it may be in a script.
    pub fn last_in(self, html: &str) -> Option<usize> {
        const LONGER_THAN_ANY_NAME: usize = 16;
        memchr::memrchr_iter(b'<', html.as_bytes()).find(|&at| {
            let markup = &html[at + 1..];
            markup.bytes().next().is_some_and(|first| letter_bit(first) & self.initials != 0)
                && self.contains(Tag::of(&markup[..markup.floor_char_boundary(LONGER_THAN_ANY_NAME)]))
        })
    }
}
