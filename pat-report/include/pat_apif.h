! The constants of pat's API for Fortran, in fixed or free form.
! Each function of pat_api.h is a subroutine with a last integer for
! its result:  call PAT_region_begin(1, "solve", istat)
      integer PAT_API_FAIL, PAT_API_OK
      parameter (PAT_API_FAIL = 0, PAT_API_OK = 1)
      integer PAT_STATE_OFF, PAT_STATE_ON, PAT_STATE_QUERY
      parameter (PAT_STATE_OFF = 0, PAT_STATE_ON = 1)
      parameter (PAT_STATE_QUERY = 2)
      integer PAT_CTRS_CPU, PAT_CTRS_NETWORK, PAT_CTRS_ACCEL
      parameter (PAT_CTRS_CPU = 0, PAT_CTRS_NETWORK = 1)
      parameter (PAT_CTRS_ACCEL = 2)
      integer PAT_CTRS_RAPL, PAT_CTRS_PM, PAT_CTRS_UNCORE
      parameter (PAT_CTRS_RAPL = 4, PAT_CTRS_PM = 5)
      parameter (PAT_CTRS_UNCORE = 6)
