//! Lets the job take over what others have stored: `upgrade` opens work areas of earlier formats, and `nuget` keeps the
//! flags and copies of NuGet's job. No module below this one knows of either.

pub mod nuget;
pub mod upgrade;

pub use self::nuget::copies::Copies;
pub use self::nuget::top_level::FINISHED_FLAG;
