//! The parameter language of OpenGG.
