//! The host's reads and writes of a module's variables.

use crate::{Device, Error, Module, Pod, Result, SubView};

impl Module {
    /// Overwrites the start of a variable on one device, after earlier launches there. Later launches
    /// of the module's kernels see the new value. It is an error if `values` are more than it holds.
    ///
    /// The variables are those that CUDA calls `__device__` and `__constant__`: PTX's `.global` and
    /// `.const`, and LLVM's globals but for immutable ones. In ISPC they are the globals that are
    /// neither `static` nor `const`. `name` is the one in the file, or the C++ name, whose namespaces
    /// may be left out where only one variable then fits.
    ///
    /// ```
    /// use warpsmith::{Device, Grid, Module};
    ///
    /// let module = Module::from_ptx(
    ///     ".version 7.0
    ///      .target sm_80
    ///      .address_size 64
    ///      .const .u32 step = 1;
    ///      .global .u32 total;
    ///      .entry add() {
    ///          .reg .u32 %step;
    ///          ld.const.u32 %step, [step];
    ///          red.global.add.u32 [total], %step;
    ///      }",
    /// )?;
    /// let device = Device::open("check")?;
    /// module.write_variable(&device, "step", &[5u32])?;
    /// module.function("add")?.check(&device, Grid::new([1, 1, 1], [4, 1, 1]), &[])?;
    /// assert_eq!(module.read_variable::<u32>(&device, "total")?, [20]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn write_variable<T: Pod>(&self, device: &Device, name: &str, values: &[T]) -> Result<()> {
        let variable = self.0.variable(device.stream(), name)?;
        let bytes: &[u8] = bytemuck::cast_slice(values);
        if bytes.len() > variable.bytes() {
            let (room, given) = (variable.bytes(), bytes.len());
            return Err(Error::argument(format!(
                "`{name}` has {room} bytes, and cannot take {given}"
            )));
        }
        // SAFETY: the bytes fit the variable, and all else that uses it is on this one stream.
        unsafe { device.stream().write(variable.address(), bytes) }
    }

    /// Waits for the device, and copies the whole of a variable there to the host. It is an error if
    /// that is not a whole number of `T`. See [`write_variable`](Self::write_variable).
    pub fn read_variable<T: Pod>(&self, device: &Device, name: &str) -> Result<Vec<T>> {
        let variable = self.0.variable(device.stream(), name)?;
        // SAFETY: `variable` keeps these bytes, and all else that uses them is on this one stream.
        let bytes =
            unsafe { SubView::<u8>::from_raw_parts(device, variable.address(), variable.bytes()) }?;
        bytes.cast::<T>()?.to_vec()
    }
}
