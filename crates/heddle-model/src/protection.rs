/// A level of `hadoop.rpc.protection`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Only the login is proved.
    Authentication,
    /// Every message is signed.
    Integrity,
    /// Every message is signed and encrypted.
    Privacy,
}

impl Protection {
    pub const ALL: [Protection; 3] =
        [Protection::Authentication, Protection::Integrity, Protection::Privacy];

    /// The level's name in the setting.
    pub fn as_str(self) -> &'static str {
        match self {
            Protection::Authentication => "authentication",
            Protection::Integrity => "integrity",
            Protection::Privacy => "privacy",
        }
    }
}
