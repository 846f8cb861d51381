//! Calls a function of any arity with its parameters as nested pairs: `(A, (B, ()))`.
//!
//! These traits ask nothing of the parameters or the result. So the compiler picks one impl even for
//! a faulty handler, and goes on to the rule that it breaks.

pub trait CallOnce<Parameters> {
    type Returned;

    fn invoke_once(self, parameters: Parameters) -> Self::Returned;
}

pub trait CallMut<Parameters>: CallOnce<Parameters> {
    fn invoke_mut(&mut self, parameters: Parameters) -> Self::Returned;
}

pub trait CallShared<Parameters>: CallOnce<Parameters> {
    fn invoke(&self, parameters: Parameters) -> Self::Returned;
}

/// A function that takes `&mut S` before its other parameters.
pub trait CallBorrowing<S, Parameters> {
    type Returned;

    fn invoke_with(&mut self, state: &mut S, parameters: Parameters) -> Self::Returned;
}

macro_rules! nested {
    () => { () };
    ($first:ident $($rest:ident)*) => { ($first, nested!($($rest)*)) };
}

macro_rules! arity {
    ($($value:ident: $type:ident),*) => {
        impl<F: FnOnce($($type),*) -> R, R, $($type),*> CallOnce<nested!($($type)*)> for F {
            type Returned = R;

            fn invoke_once(self, nested!($($value)*): nested!($($type)*)) -> R {
                self($($value),*)
            }
        }

        impl<F: FnMut($($type),*) -> R, R, $($type),*> CallMut<nested!($($type)*)> for F {
            fn invoke_mut(&mut self, nested!($($value)*): nested!($($type)*)) -> R {
                self($($value),*)
            }
        }

        impl<F: Fn($($type),*) -> R, R, $($type),*> CallShared<nested!($($type)*)> for F {
            fn invoke(&self, nested!($($value)*): nested!($($type)*)) -> R {
                self($($value),*)
            }
        }

        impl<F, S, R, $($type),*> CallBorrowing<S, nested!($($type)*)> for F
        where
            F: FnMut(&mut S, $($type),*) -> R,
        {
            type Returned = R;

            fn invoke_with(&mut self, state: &mut S, nested!($($value)*): nested!($($type)*)) -> R {
                self(state, $($value),*)
            }
        }
    };
}

arity!();
arity!(a: A);
arity!(a: A, b: B);
arity!(a: A, b: B, c: C);
arity!(a: A, b: B, c: C, d: D);
arity!(a: A, b: B, c: C, d: D, e: E);
arity!(a: A, b: B, c: C, d: D, e: E, g: G);
